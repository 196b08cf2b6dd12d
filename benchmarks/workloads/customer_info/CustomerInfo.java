import jakarta.jws.WebParam;
import jakarta.jws.WebResult;
import jakarta.jws.WebService;
import jakarta.jws.soap.SOAPBinding;
import jakarta.xml.bind.annotation.XmlElement;
import jakarta.xml.ws.Endpoint;
import java.math.BigDecimal;
import java.sql.DriverManager;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.cxf.annotations.SchemaValidation;

/** The service for Apache CXF on its embedded Jetty. Argument: the port. */
@WebService(targetNamespace = CustomerInfo.NS)
@SOAPBinding(parameterStyle = SOAPBinding.ParameterStyle.BARE)
@SchemaValidation(type = SchemaValidation.SchemaValidationType.IN)
public class CustomerInfo {
    static final String NS = "http://www.informatica.com/wsdl/";

    record Customer(String first, String last, BigDecimal balance) {}

    static final Customer NOBODY = new Customer("", "", null);
    static final Map<Long, Customer> CUSTOMERS = new HashMap<>();

    public static class Asked {
        @XmlElement(namespace = NS) public long cust_id;
    }

    public static class Found {
        @XmlElement(namespace = NS) public long cust_id;
        @XmlElement(namespace = NS) public String full_name;
        @XmlElement(namespace = NS) public BigDecimal balance;
    }

    public static class Request {
        @XmlElement(namespace = NS) public List<Asked> customer_infoRequestElement = new ArrayList<>();
    }

    public static class Response {
        @XmlElement(namespace = NS) public List<Found> customer_infoResponseElement = new ArrayList<>();
    }

    @WebResult(name = "customer_infoResponse", targetNamespace = NS)
    public Response lookUp(@WebParam(name = "customer_infoRequest", targetNamespace = NS) Request request) {
        var response = new Response();
        for (var asked : request.customer_infoRequestElement) {
            var customer = CUSTOMERS.getOrDefault(asked.cust_id, NOBODY);
            var found = new Found();
            found.cust_id = asked.cust_id;
            found.full_name = customer.first + " " + customer.last;
            found.balance = customer.balance;
            response.customer_infoResponseElement.add(found);
        }
        return response;
    }

    public static void main(String[] args) throws Exception {
        try (var database = DriverManager.getConnection("jdbc:sqlite:data/dwh.db");
                var rows = database.createStatement().executeQuery("SELECT * FROM customers")) {
            while (rows.next()) {
                var balance = new BigDecimal(rows.getString(4)).setScale(2);
                CUSTOMERS.put(rows.getLong(1), new Customer(rows.getString(2), rows.getString(3), balance));
            }
        }
        Endpoint.publish("http://127.0.0.1:" + args[0] + "/wsh/services/RealTime/customer_info", new CustomerInfo());
    }
}

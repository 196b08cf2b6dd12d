import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.ObjectReader;
import java.math.BigDecimal;
import java.math.RoundingMode;
import java.net.URI;
import java.sql.Connection;
import java.sql.DriverManager;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/** A plain consumer: Jackson, and JDBC batches in one transaction with the offsets. */
public class CardFeed {
    public record Event(long trxn_id, String acct_nr, BigDecimal amount, int status) {}

    static final BigDecimal FEE_THRESHOLD = new BigDecimal(500);

    public static void main(String[] arguments) throws Exception {
        URI dwh = URI.create(System.getenv("DWH_URL"));
        String[] login = dwh.getUserInfo().split(":");
        String url = "jdbc:postgresql://%s:%d%s?reWriteBatchedInserts=true"
            .formatted(dwh.getHost(), dwh.getPort(), dwh.getPath());
        Map<String, Object> settings = Map.of(
            "bootstrap.servers", URI.create(System.getenv("EVENTS_URL")).getAuthority(),
            "isolation.level", "read_committed",
            "enable.auto.commit", false,
            "max.poll.records", 10_000);
        var bytes = new ByteArrayDeserializer();
        try (var database = DriverManager.getConnection(url, login[0], login[1]);
             var consumer = new KafkaConsumer<>(settings, bytes, bytes)) {
            database.setAutoCommit(false);
            resume(consumer, database, System.getenv("CARD_TOPIC"));
            consume(consumer, database);
        }
    }

    static void resume(KafkaConsumer<byte[], byte[]> consumer, Connection database, String topic) throws Exception {
        var sql = database.createStatement();
        sql.execute("CREATE TABLE IF NOT EXISTS offsets (part integer PRIMARY KEY, next bigint)");
        Map<Integer, Long> offsets = new HashMap<>();
        for (var rows = sql.executeQuery("SELECT part, next FROM offsets"); rows.next(); ) {
            offsets.put(rows.getInt(1), rows.getLong(2));
        }
        consumer.assign(consumer.partitionsFor(topic).stream().map(p -> new TopicPartition(topic, p.partition())).toList());
        for (var partition : consumer.assignment()) {
            consumer.seek(partition, offsets.getOrDefault(partition.partition(), 0L));
        }
    }

    static void consume(KafkaConsumer<byte[], byte[]> consumer, Connection database) throws Exception {
        Map<String, Long> keys = new HashMap<>();
        for (var rows = database.createStatement().executeQuery("SELECT acct_nr, acct_key FROM accounts"); rows.next(); ) {
            keys.put(rows.getString(1), rows.getLong(2));
        }
        ObjectReader json = new ObjectMapper().readerFor(Event.class);
        var accounts = database.prepareStatement("INSERT INTO accounts VALUES (?, ?)");
        var transactions = database.prepareStatement("INSERT INTO transactions VALUES (?, ?, ?, ?)");
        var offsets = database.prepareStatement(
            "INSERT INTO offsets VALUES (?, ?) ON CONFLICT (part) DO UPDATE SET next = excluded.next");
        while (true) {
            var records = consumer.poll(Duration.ofSeconds(1));
            for (var record : records) {
                Event event = json.readValue(record.value());
                if (event.status() != 4) {
                    continue;
                }
                Long key = keys.get(event.acct_nr());
                if (key == null) {
                    keys.put(event.acct_nr(), key = keys.size() + 1L);
                    accounts.setLong(1, key);
                    accounts.setString(2, event.acct_nr());
                    accounts.addBatch();
                }
                BigDecimal amount = event.amount();
                transactions.setLong(1, event.trxn_id());
                transactions.setLong(2, key);
                transactions.setBigDecimal(3, amount);
                transactions.setBigDecimal(4, amount.compareTo(FEE_THRESHOLD) > 0
                    ? amount.movePointLeft(2).setScale(2, RoundingMode.HALF_UP) : BigDecimal.ZERO);
                transactions.addBatch();
            }
            for (var reached : records.nextOffsets().entrySet()) {
                offsets.setInt(1, reached.getKey().partition());
                offsets.setLong(2, reached.getValue().offset());
                offsets.addBatch();
            }
            accounts.executeBatch();
            transactions.executeBatch();
            offsets.executeBatch();
            database.commit();
        }
    }
}

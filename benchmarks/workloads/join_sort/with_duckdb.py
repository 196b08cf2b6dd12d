import sys

QUERY = """
    SELECT region, order_id, customer, product, quantity, quantity * price AS amount
    FROM read_csv('data/in/orders.csv', header = true, auto_detect = false,
                  columns = {order_id: 'BIGINT', customer_id: 'INTEGER', sku: 'VARCHAR', quantity: 'INTEGER'})
    JOIN read_csv('data/in/customers.csv', header = true, auto_detect = false,
                  columns = {customer_id: 'INTEGER', customer: 'VARCHAR', region: 'VARCHAR'}) USING (customer_id)
    LEFT JOIN read_csv('data/in/products.csv', header = true, auto_detect = false,
                  columns = {sku: 'VARCHAR', product: 'VARCHAR', price: 'DECIMAL(8,2)'}) USING (sku)
    ORDER BY region, amount DESC, order_id
"""


def command() -> list[str]:
    return [sys.executable, __file__]


def main() -> None:
    import duckdb

    duckdb.execute(f"COPY ({QUERY}) TO 'data/out/listing.csv'")


if __name__ == "__main__":
    main()

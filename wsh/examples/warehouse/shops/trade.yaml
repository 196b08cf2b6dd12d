# Plays the shops' part: puts one day's new and changed rows into their databases.
mappings:
  m_east_trades:
    parameters:
      $$DAY: {type: integer, default: 2}
    steps:
      - source: customer_file
        file: data/in/day$$DAY/east_customers.csv
        columns: {customer_id: integer, name: string(20), city: string(20)}
      - target: customers
        inputs: {changed_at: SYSDATE}
        connection: east
        table: customers
        columns: [customer_id, name, city, changed_at]
        rows: update
        update: else_insert
      - source: sale_file
        file: data/in/day$$DAY/east_sales.csv
        columns: {sale_id: integer, customer_id: integer, sku: string(8), amount: "decimal(12,2)", currency: string(3)}
      - target: sales
        inputs: {changed_at: SYSDATE}
        connection: east
        table: sales
        columns: [sale_id, customer_id, sku, amount, currency, changed_at]
        rows: update
        update: else_insert

  m_west_trades:
    parameters:
      $$DAY: {type: integer, default: 2}
    steps:
      - source: ticket_file
        file: data/in/day$$DAY/west_tickets.csv
        columns: {ticket_nr: integer, customer_id: integer, sku: string(8), cents: integer, currency: string(3)}
      - target: tickets
        inputs: {changed_at: SYSDATE}
        connection: west
        table: tickets
        columns: [ticket_nr, customer_id, sku, cents, currency, changed_at]
        rows: update
        update: else_insert

workflows:
  trade:
    tasks:
      - session: m_east_trades
      - session: m_west_trades

mappings:
  m_load_customers:
    steps:
      - source: customer_file
        file: data/in/customers.csv
        columns:
          cust_id: bigint
          first_name: string(40)
          last_name: string(40)
          balance: decimal(12,2)
      - target: customers
        connection: dwh
        table: customers
        columns: [cust_id, first_name, last_name, balance]
        rows: update
        update: else_insert  # so that it can run again

workflows:
  load_customers:
    tasks:
      - session: m_load_customers

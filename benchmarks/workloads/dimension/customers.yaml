mappings:
  customers:
    steps:
      - source: stg_customer
        connection: dwh
        table: stg_customer
        columns:
          cust_id: integer
          name: string(40)
          city: string(30)
          segment: string(10)
          credit_limit: decimal(10,2)
      - dimension: dim_customer
        connection: dwh
        table: dim_customer
        key: cust_id
        surrogate_key: cust_key
        type2: [name, city, segment, credit_limit]
        effective_from: valid_from
        effective_to: valid_to
        current: is_current
        version: version_nr
workflows:
  customers:
    tasks:
      - session: customers

# From staging into the star, whichever shop the rows came from.
mappings:
  m_load_customers:
    steps:
      - source: stg_customers
        connection: dwh
        table: stg_customers
        columns: {shop: string(4), customer_id: integer, name: string(20), city: string(20)}
      - dimension: dim_customer
        connection: dwh
        table: dim_customer
        key: [shop, customer_id]
        surrogate_key: customer_key
        type1: [name, city]

  m_load_products:
    steps:
      - source: stg_products
        connection: dwh
        table: stg_products
        columns: {sku: string(8), name: string(20)}
      - dimension: dim_product
        connection: dwh
        table: dim_product
        key: sku  # both shops sell the mug, and it gets one row
        surrogate_key: product_key
        type1: [name]

  m_load_sales:
    steps:
      - source: stg_sales
        connection: dwh
        table: stg_sales
        columns:
          shop: string(4)
          sale_id: integer
          customer_id: integer
          sku: string(8)
          amount: decimal(12,2)
          currency: string(3)
      - lookup: lkp_customer
        connection: dwh
        table: dim_customer
        match: {shop: shop, customer_id: customer_id}
        returns: {customer_key: bigint}
      - lookup: lkp_product
        connection: dwh
        table: dim_product
        match: {sku: sku}
        returns: {product_key: bigint}
      - lookup: lkp_rate
        file: data/in/rates.csv
        match: {currency: currency}
        returns: {rate: "decimal(8,4)"}
      - expression: exp_euros
        ports:
          euros: IIF(ISNULL(rate), ABORT('data/in/rates.csv has no rate for ' || currency), ROUND(amount * rate, 2))
      - target: fact_sales
        connection: dwh
        table: fact_sales
        columns: [shop, sale_id, customer_key, product_key, euros]

  m_total_cities:
    steps:
      - source: city_sales
        connection: dwh
        table: [fact_sales, dim_customer]
        join: fact_sales.customer_key = dim_customer.customer_key
        columns: {city: string(20), euros: "decimal(12,2)"}
      - aggregator: agg_city
        group_by: city
        ports: {sales: COUNT(*), euros: SUM(euros)}
      - target: agg_city_sales
        connection: dwh
        table: agg_city_sales
        columns: [city, sales, euros]

workflows:
  load_customers:
    tasks: [session: m_load_customers]
  load_products:
    tasks: [session: m_load_products]
  insert_sales:
    tasks: [session: m_load_sales]
  merge_sales:
    tasks:
      - session: m_load_sales
        overrides:
          fact_sales: {rows: update, update: else_insert}
  total_cities:
    tasks: [session: m_total_cities]

# Each extract stages what changed in one shop. In a full load $$LAST_REFRESH is long ago, so that is everything.
mappings:
  m_extract_customers:
    parameters:
      $$SHOP: {type: string(4)}
      $$LAST_REFRESH: {type: datetime}
    steps:
      - source: customers
        connection: shop
        table: customers
        columns: {customer_id: integer, name: string(20), city: string(20)}
        filter: changed_at >= $$LAST_REFRESH
      - target: stg_customers
        inputs: {shop: $$SHOP}
        connection: dwh
        table: stg_customers
        columns: [shop, customer_id, name, city]

  m_extract_products:
    parameters:
      $$LAST_REFRESH: {type: datetime}
    steps:
      - source: products
        connection: shop
        table: products
        columns: {sku: string(8), name: string(20)}
        filter: changed_at >= $$LAST_REFRESH
      - target: stg_products
        connection: dwh
        table: stg_products
        columns: [sku, name]

  m_extract_sales:
    parameters:
      $$SHOP: {type: string(4)}
      $$LAST_REFRESH: {type: datetime}
    steps:
      - source: sales
        connection: shop
        table: sales
        columns: {sale_id: integer, customer_id: integer, sku: string(8), amount: "decimal(12,2)", currency: string(3)}
        filter: changed_at >= $$LAST_REFRESH
      - target: stg_sales
        inputs: {shop: $$SHOP}
        connection: dwh
        table: stg_sales
        columns: [shop, sale_id, customer_id, sku, amount, currency]

  m_extract_tickets:
    parameters:
      $$SHOP: {type: string(4)}
      $$LAST_REFRESH: {type: datetime}
    steps:
      - source: tickets
        connection: shop
        table: tickets
        columns: {ticket_nr: integer, customer_id: integer, sku: string(8), cents: "decimal(12,0)", currency: string(3)}
        filter: changed_at >= $$LAST_REFRESH
      - target: stg_sales
        inputs: {shop: $$SHOP, sale_id: ticket_nr, amount: cents / 100}
        connection: dwh
        table: stg_sales
        columns: [shop, sale_id, customer_id, sku, amount, currency]

workflows:
  extract_customers:
    tasks: [session: m_extract_customers]
  extract_products:
    tasks: [session: m_extract_products]
  extract_sales:
    tasks: [session: m_extract_sales]
  extract_tickets:
    tasks: [session: m_extract_tickets]

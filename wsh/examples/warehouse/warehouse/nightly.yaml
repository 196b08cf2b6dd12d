# Nothing here says what runs after what: `wsh plan show nightly` derives that from phases and tables.
containers:
  retail:
    tables:
      dim_customer:
        type: dimension
        indexes:
          ux_customer: {columns: [shop, customer_id], unique: true}
      dim_product:
        type: dimension
        indexes:
          ux_product: {columns: [sku], unique: true}
      fact_sales:
        type: fact
        foreign_keys: {customer_key: dim_customer, product_key: dim_product}
        related: [agg_city_sales]
        indexes:  # dropped before a full load and rebuilt after it
          ix_sales_customer: {columns: [customer_key], drop: full}
          ix_sales_product: {columns: [product_key], drop: full}
      agg_city_sales:
        type: aggregate

    tasks:
      extract_customers:
        phase: extract_dimension
        workflow: extract_customers
        truncate: {stg_customers: always}  # once a run, though both shops write it
      extract_products:
        phase: extract_dimension
        workflow: extract_products
        truncate: {stg_products: always}
      extract_sales:
        phase: extract_fact
        workflow: extract_sales
        truncate: {stg_sales: always}
      load_customers:
        phase: load_dimension
        workflow: load_customers
      load_products:
        phase: load_dimension
        workflow: load_products
      load_sales:
        phase: load_fact
        full: insert_sales
        incremental: merge_sales
        truncate: {fact_sales: full}
        actions: {success: log_load}
      total_cities:
        phase: load_aggregate
        workflow: total_cities
        truncate: {agg_city_sales: always}
      publish_totals:
        phase: post_etl
        workflow: publish_totals
        tags: [sharing]

    tags:
      sharing: {include_tasks: true}

    subject_areas:
      sales: {facts: [fact_sales], tags: [sharing]}

    actions:
      log_load:
        sql: INSERT INTO load_log SELECT CURRENT_TIMESTAMP, COUNT(*) FROM stg_sales

  retail_tickets:  # all of `retail`, but for the way that sales are read
    references: retail
    tasks:
      extract_sales:
        workflow: extract_tickets

plans:
  nightly:
    sources:
      east:
        container: retail
        priority: 1
        connections: {shop: east}
        parameters: {$$SHOP: east}
      west:
        container: retail_tickets
        priority: 2
        connections: {shop: west}
        parameters: {$$SHOP: west}

mappings:
  m_join_sort:
    steps:
      - source: customers
        file: data/in/customers.csv
        columns: {customer_id: integer, customer: string(40), region: string(20)}
      - source: orders
        file: data/in/orders.csv
        columns: {order_id: bigint, customer_id: integer, sku: string(10), quantity: integer}
      - {joiner: jnr_customer, master: customers, detail: orders, match: customer_id}
      - lookup: lkp_product
        file: data/in/products.csv
        match: {sku: sku}
        returns: {product: string(40), price: "decimal(8,2)"}
      - expression: exp_amount
        ports:
          amount: {expr: quantity * price, type: "decimal(12,2)"}
      - {sorter: srt_region, by: [region, amount desc, order_id]}
      - target: listing
        file: data/out/listing.csv
        columns: [region, order_id, customer, product, quantity, amount]

workflows:
  join_sort:
    tasks:
      - session: m_join_sort

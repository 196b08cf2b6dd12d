topics:
  city_sales:
    retention: 7d
    delta:
      totals: {key: [city]}  # flags each row I, U, D or N against the publication before

publications:
  publish_totals:  # the last task of the plan
    topic: city_sales
    workflow: read_totals

subscriptions:
  finance:
    topics: [city_sales]
    workflow: apply_totals
    when: published
  archive:
    topics: [city_sales]
    workflow: file_totals
    when: published

rules:
  finance_is_down:
    when: {status: error, subscription: finance}
    workflow: alert

mappings:
  m_read_totals:
    steps:
      - source: agg_city_sales
        connection: dwh
        table: agg_city_sales
        columns: {city: string(20), sales: integer, euros: "decimal(12,2)"}
      - publish: totals
        topic: city_sales
        columns: [city, sales, euros]

  m_apply_totals:
    steps:
      - subscribe: totals
        topic: city_sales
      - filter: changed
        condition: delta_flag <> 'N'
      - update_strategy: upd_delta
        strategy: DECODE(delta_flag, 'I', DD_INSERT, 'U', DD_UPDATE, 'D', DD_DELETE)
      - target: city_totals
        connection: finance
        table: city_totals
        columns: [city, sales, euros]

  m_file_totals:
    steps:
      - subscribe: totals
        topic: city_sales
      - target: totals_file
        file: data/out/totals_($sequence).csv
        columns: [city, sales, euros, delta_flag]

workflows:
  read_totals:
    tasks: [session: m_read_totals]
  apply_totals:
    tasks: [session: m_apply_totals]
  file_totals:
    tasks: [session: m_file_totals]
  alert:
    variables:
      $$EVENT_NAME: {type: string}
      $$EVENT_INSTANCE: {type: bigint}
    tasks:
      - command: note
        run: mkdir -p data/out && echo $$EVENT_NAME could not take instance $$EVENT_INSTANCE >> data/out/alerts.txt

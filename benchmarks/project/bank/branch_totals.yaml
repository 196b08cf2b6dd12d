mappings:
  m_branch_totals:
    parameters:
      $$MIN_AMOUNT: {type: "decimal(12,2)", default: 0}
    steps:
      - source: sales
        file: data/in/sales.csv
        columns: {branch: string(40), sold_on: datetime, amount: "decimal(12,2)"}
      - {filter: fil_large, condition: amount >= $$MIN_AMOUNT}
      - aggregator: agg_branch
        group_by: branch
        ports:
          sales: COUNT(*)
          total: SUM(amount)
          latest: TO_CHAR(MAX(sold_on), 'YYYY-MM-DD')
      - {sorter: srt_branch, by: branch}
      - {target: totals, file: data/out/totals.csv, columns: [branch, sales, total, latest]}

workflows:
  branch_totals:
    tasks:
      - session: m_branch_totals

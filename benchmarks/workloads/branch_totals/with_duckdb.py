import sys

QUERY = """
    SELECT branch, count(*) AS sales, sum(amount) AS total, max(sold_on) AS latest
    FROM read_csv('data/in/sales.csv', header = true, auto_detect = false,
                  columns = {branch: 'VARCHAR', sold_on: 'DATE', amount: 'DECIMAL(12,2)'})
    WHERE amount >= 0 GROUP BY branch ORDER BY branch
"""


def command() -> list[str]:
    return [sys.executable, __file__]


def main() -> None:
    import duckdb

    duckdb.execute(f"COPY ({QUERY}) TO 'data/out/totals.csv'")


if __name__ == "__main__":
    main()

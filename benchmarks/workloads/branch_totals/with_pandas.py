def command() -> list[str]:
    from benchmarks.peers import python_command

    return python_command(__file__, "pandas")


def main() -> None:
    import pandas as pd
    import pyarrow as pa

    types = {"branch": pa.string(), "sold_on": pa.date32(), "amount": pa.decimal128(12, 2)}
    sales = pd.read_csv(
        "data/in/sales.csv",
        engine="pyarrow",
        dtype_backend="pyarrow",
        dtype={name: pd.ArrowDtype(each) for name, each in types.items()},
    )
    groups = sales[sales.amount >= 0].groupby("branch")
    totals = groups.agg(sales=("amount", "size"), total=("amount", "sum"), latest=("sold_on", "max"))
    totals.to_csv("data/out/totals.csv")


if __name__ == "__main__":
    main()

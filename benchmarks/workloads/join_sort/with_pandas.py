def command() -> list[str]:
    from benchmarks.peers import python_command

    return python_command(__file__, "pandas")


def main() -> None:
    import pandas as pd
    import pyarrow as pa

    money = pd.ArrowDtype(pa.decimal128(8, 2))
    orders = pd.read_csv("data/in/orders.csv", engine="pyarrow")
    customers = pd.read_csv("data/in/customers.csv", engine="pyarrow")
    products = pd.read_csv("data/in/products.csv", dtype={"price": str}).astype({"price": money})
    rows = orders.merge(customers, on="customer_id").merge(products, on="sku", how="left")
    rows["amount"] = rows.quantity.astype("int64[pyarrow]") * rows.price
    rows = rows[["region", "order_id", "customer", "product", "quantity", "amount"]]
    rows = rows.sort_values(["region", "amount", "order_id"], ascending=[True, False, True])
    rows.to_csv("data/out/listing.csv", index=False)


if __name__ == "__main__":
    main()

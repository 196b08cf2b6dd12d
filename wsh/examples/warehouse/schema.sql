CREATE TABLE stg_customers (shop VARCHAR(4), customer_id INTEGER, name VARCHAR(20), city VARCHAR(20));
CREATE TABLE stg_products (sku VARCHAR(8), name VARCHAR(20));
CREATE TABLE stg_sales (
    shop VARCHAR(4),
    sale_id INTEGER,
    customer_id INTEGER,
    sku VARCHAR(8),
    amount NUMERIC(12,2),
    currency VARCHAR(3)
);
CREATE TABLE dim_customer (
    customer_key BIGINT PRIMARY KEY,
    shop VARCHAR(4) NOT NULL,
    customer_id INTEGER NOT NULL,
    name VARCHAR(20),
    city VARCHAR(20)
);
CREATE TABLE dim_product (product_key BIGINT PRIMARY KEY, sku VARCHAR(8) NOT NULL, name VARCHAR(20));
CREATE TABLE fact_sales (
    shop VARCHAR(4) NOT NULL,
    sale_id INTEGER NOT NULL,
    customer_key BIGINT NOT NULL,
    product_key BIGINT NOT NULL,
    euros NUMERIC(12,2) NOT NULL,
    PRIMARY KEY (shop, sale_id)
);
CREATE TABLE agg_city_sales (city VARCHAR(20) PRIMARY KEY, sales INTEGER, euros NUMERIC(12,2));
CREATE TABLE load_log (loaded_at TIMESTAMP, staged_sales INTEGER);

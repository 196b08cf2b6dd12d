CREATE TEMPORARY TABLE stg_customer ON COMMIT DROP AS
SELECT cust_id, name, city, segment, credit_limit FROM dim_customer WITH NO DATA;
\copy stg_customer FROM 'data/customers.csv' CSV HEADER
ANALYZE stg_customer (cust_id);

CREATE TABLE dim_customer (
    cust_key BIGINT NOT NULL, cust_id INTEGER NOT NULL,
    name VARCHAR(40), city VARCHAR(30), segment VARCHAR(10), credit_limit NUMERIC(10,2),
    valid_from TIMESTAMP NOT NULL, valid_to TIMESTAMP, is_current CHAR(1) NOT NULL, version_nr INTEGER NOT NULL
);
INSERT INTO dim_customer
SELECT n, n, 'Customer ' || n, 'City ' || n % 997, (ARRAY['retail', 'business', 'private', NULL])[n % 4 + 1],
       n % 9973 * 1.25, '2020-01-01', NULL, 'Y', 1
FROM generate_series(1, :customers) n;
ALTER TABLE dim_customer ADD PRIMARY KEY (cust_key);
CREATE UNIQUE INDEX ON dim_customer (cust_id) WHERE is_current = 'Y';

-- One customer in ten has moved, and one in a hundred is new.
CREATE TABLE stg_customer AS SELECT cust_id, name, city, segment, credit_limit FROM dim_customer WITH NO DATA;
INSERT INTO stg_customer
SELECT cust_id, name, CASE WHEN hashint4(cust_id) % 10 = 0 THEN 'New ' || city ELSE city END, segment, credit_limit
FROM dim_customer;
INSERT INTO stg_customer
SELECT :customers + n, 'Newcomer ' || n, 'City ' || n % 997, 'retail', 500 FROM generate_series(1, :customers / 100) n;

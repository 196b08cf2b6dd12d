-- It trusts the snapshot to have one row for each customer.
-- Of a CASE, the planner expects few rows, and so joins in parallel.
SET LOCAL jit = off;
CREATE TEMPORARY TABLE changes ON COMMIT DROP AS
SELECT s.*, d.cust_key AS old_key, coalesce(d.version_nr, 0) + 1 AS version_nr
FROM stg_customer s LEFT JOIN dim_customer d ON d.cust_id = s.cust_id AND d.is_current = 'Y'
WHERE CASE WHEN d.cust_key IS NULL THEN 1
           WHEN (s.name, s.city, s.segment, s.credit_limit)
                IS DISTINCT FROM (d.name, d.city, d.segment, d.credit_limit) THEN 1 END = 1;
ANALYZE changes (old_key);

UPDATE dim_customer d SET valid_to = localtimestamp, is_current = 'N' FROM changes c WHERE d.cust_key = c.old_key;

INSERT INTO dim_customer
SELECT (SELECT max(cust_key) FROM dim_customer) + row_number() OVER (ORDER BY cust_id),
       cust_id, name, city, segment, credit_limit, localtimestamp, NULL, 'Y', version_nr
FROM changes;

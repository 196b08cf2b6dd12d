CREATE TABLE customers (customer_id INTEGER PRIMARY KEY, name VARCHAR(20), city VARCHAR(20), changed_at TIMESTAMP);
INSERT INTO customers VALUES
    (1, 'Ada Sample', 'Vienna', '2026-01-05 09:00:00'),
    (2, 'Ben Demo', 'Graz', '2026-01-05 09:00:00');

CREATE TABLE products (sku VARCHAR(8) PRIMARY KEY, name VARCHAR(20), changed_at TIMESTAMP);
INSERT INTO products VALUES
    ('KETTLE', 'Kettle', '2026-01-05 09:00:00'),
    ('MUG', 'Mug', '2026-01-05 09:00:00');

CREATE TABLE sales (
    sale_id INTEGER PRIMARY KEY,
    customer_id INTEGER,
    sku VARCHAR(8),
    amount NUMERIC(12,2),
    currency VARCHAR(3),
    changed_at TIMESTAMP
);
INSERT INTO sales VALUES
    (1, 1, 'KETTLE', 40.00, 'EUR', '2026-01-05 10:00:00'),
    (2, 1, 'MUG', 8.50, 'EUR', '2026-01-05 11:00:00'),
    (3, 2, 'MUG', 17.00, 'EUR', '2026-01-05 12:00:00');

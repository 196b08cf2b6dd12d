CREATE TABLE customers (customer_id INTEGER PRIMARY KEY, name VARCHAR(20), city VARCHAR(20), changed_at TIMESTAMP);
INSERT INTO customers VALUES
    (1, 'Cleo Example', 'Leeds', '2026-01-05 09:00:00'),
    (2, 'Dev Test', 'Dublin', '2026-01-05 09:00:00');

CREATE TABLE products (sku VARCHAR(8) PRIMARY KEY, name VARCHAR(20), changed_at TIMESTAMP);
INSERT INTO products VALUES
    ('MUG', 'Mug', '2026-01-05 09:00:00'),
    ('TEAPOT', 'Teapot', '2026-01-05 09:00:00');

-- Where the east has `sales`, the west has tickets, in cents.
CREATE TABLE tickets (
    ticket_nr INTEGER PRIMARY KEY,
    customer_id INTEGER,
    sku VARCHAR(8),
    cents INTEGER,
    currency VARCHAR(3),
    changed_at TIMESTAMP
);
INSERT INTO tickets VALUES
    (1, 1, 'TEAPOT', 2500, 'GBP', '2026-01-05 10:00:00'),
    (2, 2, 'MUG', 900, 'EUR', '2026-01-05 11:00:00');

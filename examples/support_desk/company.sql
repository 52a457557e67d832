-- Sample data.
CREATE TABLE IF NOT EXISTS customers (id INTEGER PRIMARY KEY, name TEXT, email TEXT, status TEXT);
CREATE TABLE IF NOT EXISTS orders (id INTEGER PRIMARY KEY, customer INT, cents INT);
CREATE TABLE IF NOT EXISTS tickets (id INTEGER PRIMARY KEY, order_id INT, text TEXT, status TEXT);
CREATE TABLE IF NOT EXISTS refunds (key TEXT PRIMARY KEY, order_id INT, cents INT);
CREATE TABLE IF NOT EXISTS mails (key TEXT PRIMARY KEY, recipient TEXT, subject TEXT, body TEXT);

INSERT OR IGNORE INTO customers VALUES
    (1, 'Acme', 'orders@acme.example', 'active'),
    (2, 'Globex', 'buying@globex.example', 'active'),
    (3, 'Initech', 'office@initech.example', 'active');
INSERT OR IGNORE INTO orders VALUES (1001, 1, 3000), (1002, 2, 24000), (1003, 3, 90000);
INSERT OR IGNORE INTO tickets VALUES
    (1, 1001, 'The cable does not fit. We would like our money back.', 'open'),
    (2, 1002, 'The chair came without its wheels. Please refund it.', 'open'),
    (3, 1003, 'The printer arrived broken. Please refund the whole order.', 'open');

-- An invented shop with two tenants, for PostgreSQL. schema.yaml describes these tables.

CREATE TABLE customers (
    id integer PRIMARY KEY,
    tenant_id integer NOT NULL,
    name text NOT NULL,
    email text NOT NULL,
    country text NOT NULL
);
COMMENT ON TABLE customers IS 'One row per customer.';

CREATE TABLE products (
    id integer PRIMARY KEY,
    name text NOT NULL,
    price numeric(10,2) NOT NULL,
    cost numeric(10,2) NOT NULL
);
COMMENT ON TABLE products IS 'One row per product on sale.';

CREATE TABLE orders (
    id integer PRIMARY KEY,
    tenant_id integer NOT NULL,
    customer_id integer NOT NULL REFERENCES customers (id),
    status text NOT NULL CHECK (status IN ('new', 'paid', 'shipped', 'cancelled')),
    total numeric(10,2) NOT NULL,
    card_last4 text
);
COMMENT ON TABLE orders IS 'One row per checkout.';

INSERT INTO customers VALUES
    (1, 1, 'Alder Books', 'orders@alder.example', 'Germany'),
    (2, 1, 'Birch Cafe', 'hello@birch.example', 'France'),
    (3, 1, 'Cedar Cycles', 'shop@cedar.example', 'Germany'),
    (4, 2, 'Dune Surf', 'team@dune.example', 'Portugal'),
    (5, 2, 'Elm Florist', 'info@elm.example', 'France');

INSERT INTO products VALUES
    (1, 'Notebook', 4.50, 1.20),
    (2, 'Desk lamp', 39.00, 17.50),
    (3, 'Backpack', 64.00, 28.00),
    (4, 'Water bottle', 18.00, 5.40);

INSERT INTO orders VALUES
    (1, 1, 1, 'paid', 43.50, '4242'),
    (2, 1, 1, 'shipped', 64.00, '4242'),
    (3, 1, 2, 'paid', 18.00, '1881'),
    (4, 1, 3, 'new', 82.00, NULL),
    (5, 1, 3, 'cancelled', 4.50, '0005'),
    (6, 2, 4, 'paid', 128.00, '4444'),
    (7, 2, 5, 'shipped', 39.00, '5100'),
    (8, 2, 5, 'paid', 22.50, '5100');

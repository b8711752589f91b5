CREATE TABLE orders (
    id integer PRIMARY KEY,
    status text NOT NULL,
    total numeric(10, 2) NOT NULL,
    card_last4 text
);

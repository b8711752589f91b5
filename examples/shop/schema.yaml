apiVersion: gridsql.dev/v1alpha1
kind: GridSchema
metadata:
  name: shop
spec:
  dialect: postgres
  tables:
    - name: customers
      description: One row per customer.
      primaryKey: [id]
      columns:
        - {name: id, type: integer}
        - {name: tenant_id, type: integer}
        - {name: name, type: text}
        - {name: email, type: text}
        - {name: country, type: text}
    - name: orders
      description: One row per checkout.
      primaryKey: [id]
      columns:
        - {name: id, type: integer}
        - {name: tenant_id, type: integer}
        - {name: customer_id, type: integer}
        - {name: status, type: text, values: [new, paid, shipped, cancelled], enforce: true}
        - {name: total, type: 'numeric(10,2)'}
        - {name: card_last4, type: text}
      foreignKeys:
        - {columns: [customer_id], references: {table: customers, columns: [id]}}
    - name: products
      description: One row per product on sale.
      primaryKey: [id]
      columns:
        - {name: id, type: integer}
        - {name: name, type: text}
        - {name: price, type: 'numeric(10,2)'}
        - {name: cost, type: 'numeric(10,2)'}
  examples:
    - question: How many orders are paid?
      sql: SELECT count(*) FROM orders WHERE status = 'paid'
    - question: List the name and country of each customer.
      sql: SELECT name, country FROM customers
    - question: What is the average price of the products?
      sql: SELECT avg(price) FROM products

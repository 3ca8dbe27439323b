SELECT 1;

select name, city from customers where city <> 'O''Fallon' and id in (1, 2, 3) limit 10 offset 5

SELECT DISTINCT c.name AS "full name", o.* FROM customers c
  LEFT OUTER JOIN orders AS o ON o.customer_id = c.id AND o.total >= 1.5e2
  ORDER BY c.name COLLATE NOCASE DESC NULLS LAST, 2;

SELECT count(*), count(DISTINCT city), round(avg(total), 2) average
FROM customers INNER JOIN orders USING (id) GROUP BY city HAVING sum(total) > 100 OR min(total) < -.5;

SELECT * FROM customers NATURAL JOIN orders, main.customers AS other CROSS JOIN (SELECT 1 AS one);

SELECT name, (SELECT max(total) FROM orders WHERE customer_id = customers.id) AS best
FROM customers WHERE NOT EXISTS (SELECT 1 FROM orders WHERE total IS NULL)
  AND id NOT IN (SELECT customer_id FROM orders) AND (id, name) = (1, 'Ada');

WITH spent AS (SELECT customer_id, sum(total) AS amount FROM orders GROUP BY 1),
     top(id) AS MATERIALIZED (SELECT customer_id FROM spent ORDER BY amount DESC LIMIT 3)
SELECT name FROM customers WHERE id IN top;

WITH RECURSIVE counter(n) AS (VALUES (1) UNION ALL SELECT n + 1 FROM counter WHERE n < 10)
SELECT group_concat(n, ', ') FROM counter;

SELECT id, row_number() OVER (PARTITION BY customer_id ORDER BY total DESC) AS rank,
       sum(total) OVER (ORDER BY id ROWS BETWEEN 2 PRECEDING AND CURRENT ROW EXCLUDE TIES),
       lag(total, 1, 0) OVER recent, count(*) FILTER (WHERE total > 10) OVER ()
FROM orders WINDOW recent AS (ORDER BY id RANGE UNBOUNDED PRECEDING);

SELECT CASE WHEN total BETWEEN 0 AND 9 THEN 'small' WHEN total NOT BETWEEN 9 AND 99 THEN 'large'
            ELSE 'middle' END, CASE id % 2 WHEN 0 THEN TRUE END, CAST(total AS DECIMAL(10, 2))
FROM orders;

SELECT name || ' of ' || coalesce(city, 'nowhere'), replace(name, 'a', 'b'), x'00ff', 0x1F, ~id << 2
FROM customers WHERE name LIKE 'A\_%' ESCAPE '\' OR city NOT GLOB 'P*' OR city IS NOT DISTINCT FROM NULL;

SELECT id FROM customers UNION SELECT id FROM orders EXCEPT SELECT 3 INTERSECT SELECT 1 ORDER BY 1;

-- Words that are keywords elsewhere, and each way to quote a name.
SELECT key, value AS first, `name` AS last, [city] AS rows /* any comment */, '{"a": 1}' ->> '$.a'
FROM json_each('[1]'), customers WHERE date('now', '-1 day') < CURRENT_DATE; -- done

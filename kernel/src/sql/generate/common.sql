SELECT count(*) FROM shop
SELECT * FROM shop;
SELECT DISTINCT town , kind FROM shop WHERE size > 20 ORDER BY town DESC
SELECT town, size, kind FROM shop ORDER BY size ASC LIMIT 1;
SELECT town, size FROM shop WHERE kind = 'big' AND size >= 2.5 OR town != 'a b' ORDER BY size DESC, town LIMIT 10
SELECT avg(size), min(size), max(size) FROM shop WHERE town = "x y" AND kind = "z" OR kind = "w";
SELECT sum(size), count(DISTINCT town), count(*) FROM shop WHERE size BETWEEN 10 AND 20 AND town LIKE '%a%'
SELECT count(*), town FROM shop WHERE town LIKE "%a%" GROUP BY town HAVING count(*) > 1
SELECT town, count(*) FROM shop GROUP BY town, kind ORDER BY count(*) DESC LIMIT 1
SELECT town FROM shop GROUP BY town HAVING avg(size) >= 20 AND sum(size) < 5 ORDER BY sum(size) DESC LIMIT 3
SELECT town FROM shop WHERE size = (SELECT max(size) FROM shop)
SELECT town FROM shop WHERE kind = 'a' AND size > (SELECT avg(size) FROM shop WHERE kind = 'a')
SELECT town FROM shop WHERE size < ( SELECT size FROM shop WHERE town = "a" ORDER BY size DESC LIMIT 1 ) ORDER BY size
SELECT count(*) FROM shop WHERE id NOT IN (SELECT shop_id FROM sale)
SELECT town FROM shop WHERE id NOT IN ( SELECT shop_id FROM sale WHERE cost > 5 AND item = 'a' );
SELECT town FROM shop WHERE id IN (SELECT T1.id FROM shop AS T1 JOIN sale AS T2 ON T1.id = T2.shop_id WHERE T2.item = 'a')
SELECT avg(size) FROM shop WHERE id NOT IN (SELECT T1.id FROM shop AS T1 JOIN sale AS T2 ON T1.id = T2.shop_id)
SELECT town FROM shop WHERE id IN (SELECT shop_id FROM sale GROUP BY shop_id HAVING count(*) >= 2 UNION SELECT id FROM shop)
SELECT town FROM shop WHERE kind IN ('a', 'b') AND size IN (1, 2) AND town IS NOT NULL AND kind IS NULL
SELECT town FROM shop WHERE (size > 1 OR size <= 0) AND NOT (kind <> 'a') AND town NOT LIKE 'a%'
SELECT town FROM shop WHERE size > 40 INTERSECT SELECT town FROM shop WHERE size < 30
SELECT town, kind FROM shop WHERE kind = "a" UNION SELECT town, kind FROM shop WHERE kind = "b" GROUP BY town HAVING count(*) > 2
SELECT id FROM shop EXCEPT SELECT shop_id FROM sale
SELECT town FROM shop EXCEPT SELECT T1.town FROM shop AS T1 JOIN sale AS T2 ON T1.id = T2.shop_id WHERE T2.item = 'a'
SELECT T1.town, T1.size FROM shop AS T1 JOIN sale AS T2 ON T1.id = T2.shop_id WHERE T2.cost = 1 INTERSECT SELECT T1.town, T1.size FROM shop AS T1 JOIN sale AS T2 ON T1.id = T2.shop_id WHERE T2.cost = 2
SELECT T2.item, count(*) FROM shop AS T1 JOIN sale AS T2 ON T1.id = T2.shop_id GROUP BY T1.id ORDER BY count(*) DESC LIMIT 1;
SELECT T1.town, T2.item, T3.town FROM shop AS T1 JOIN sale AS T2 ON T1.id = T2.shop_id JOIN shop AS T3 ON T2.shop_id = T3.id WHERE T1.kind = "a" AND T3.size > 5 OR T3.kind = 'b' ORDER BY T1.size DESC
SELECT DISTINCT T1.town FROM shop AS T1 INNER JOIN sale AS T2 ON T1.id = T2.shop_id AND T2.cost > 0 GROUP BY T1.town, T1.kind HAVING COUNT(*) > 3
SELECT avg(T2.cost), max(T1.size) FROM shop AS T1 JOIN sale AS T2 ON T1.id = T2.shop_id WHERE T1.size > (SELECT min(size) FROM shop) AND T2.cost < 4
SELECT count(DISTINCT T2.item) FROM shop AS T1 JOIN sale AS T2 ON T1.id = T2.shop_id WHERE T1.town LIKE '%a' GROUP BY T1.id ORDER BY sum(T2.cost) DESC LIMIT 1
SELECT town, item FROM shop AS T1 JOIN sale AS T2 ON T1.id = shop_id WHERE cost BETWEEN 1 AND 2 ORDER BY cost
SELECT shop.town, sale.item FROM shop JOIN sale ON shop.id = sale.shop_id WHERE shop.size > 1 ORDER BY sale.cost
SELECT s.town, SUM(l.cost) AS total FROM shop s LEFT JOIN sale l ON l.shop_id = s.id GROUP BY s.town ORDER BY total DESC LIMIT 5;
SELECT count(*) FROM (SELECT town FROM shop GROUP BY town HAVING count(*) > 1) AS t
SELECT max(size) - min(size), size * 2 AS twice, ROUND(size / 3.0, 2) AS third FROM shop WHERE LOWER(town) = LOWER('a')
SELECT CAST(SUM(CASE WHEN T1.kind = 'a' THEN 1 ELSE 0 END) AS REAL) * 100 / COUNT(T1.id) FROM shop AS T1
SELECT town FROM shop s WHERE NOT EXISTS (SELECT 1 FROM sale l WHERE l.shop_id = s.id)
SELECT town, RANK() OVER (PARTITION BY kind ORDER BY size DESC) AS place FROM shop
WITH totals AS (SELECT shop_id, SUM(cost) AS total FROM sale GROUP BY shop_id) SELECT s.town, t.total FROM shop s JOIN totals t ON t.shop_id = s.id
SELECT count(*) AS abcdefghijklmnopqrstuvwx, min(size) AS a_b_c_d_e_f_g_h_i_j_k, max(size) AS ab_c_d_e_f_g_h_i_j_k FROM shop
SELECT town FROM shop WHERE size > 1234567890.123456 AND kind = 'Zürich 東京' LIMIT 123456789
SELECT age, date, shop, avg(age), max(date), count(DISTINCT shop), count(T1.id) FROM shop AS T1 WHERE shop = date
SELECT town FROM shop WHERE size<tests>
SELECT town FROM shop WHERE size > (SELECT min(age) FROM shop WHERE size<tests>)
SELECT * FROM shop AS T1 JOIN sale AS T2 ON T1.id = T2.shop_id WHERE T1.size<tests>
SELECT T1.town FROM shop AS T1 JOIN sale AS T2 ON T1.id = T2.shop_id WHERE T1.size<tests> AND T1.id NOT IN (SELECT shop_id FROM sale)
SELECT count(*) FROM (SELECT T1.town FROM shop AS T1 JOIN sale AS T2 ON T1.id = T2.shop_id WHERE T1.size<tests> INTERSECT SELECT T1.town FROM shop AS T1) AS t
SELECT town FROM shop GROUP BY town HAVING count(*)<tests>
SELECT T1.town FROM shop AS T1 GROUP BY T1.town HAVING sum(T1.size) > 1 ORDER BY avg(T1.size) ASC, T1.town
SELECT town , size , kind FROM shop EXCEPT SELECT T1.town , T1.size , T1.kind FROM shop AS T1

-- 1 pricing summary
SELECT l_returnflag, l_linestatus, SUM(l_quantity), SUM(l_extendedprice), SUM(l_extendedprice * (1 - l_discount)),
       SUM(l_extendedprice * (1 - l_discount) * (1 + l_tax)), AVG(l_quantity), AVG(l_extendedprice), AVG(l_discount),
       COUNT(*)
FROM lineitem WHERE l_shipdate <= DATE '1998-12-01' - INTERVAL 80 DAY GROUP BY 1, 2 ORDER BY 1, 2;

-- 2 cheapest suppliers
SELECT s_acctbal, s_name, n_name, p_partkey, p_mfgr, s_address, s_phone, s_comment
FROM part JOIN partsupp ON ps_partkey = p_partkey JOIN supplier ON s_suppkey = ps_suppkey
     JOIN nation ON n_nationkey = s_nationkey JOIN region ON r_regionkey = n_regionkey
WHERE p_size = 20 AND p_type LIKE '%ZINC' AND r_name = 'EUROPE' AND ps_supplycost = (
    SELECT MIN(ps_supplycost)
    FROM partsupp JOIN supplier ON s_suppkey = ps_suppkey JOIN nation ON n_nationkey = s_nationkey
         JOIN region ON r_regionkey = n_regionkey
    WHERE ps_partkey = p_partkey AND r_name = 'EUROPE')
ORDER BY s_acctbal DESC, n_name, s_name, p_partkey LIMIT 100;

-- 3 largest unshipped orders
SELECT l_orderkey, SUM(l_extendedprice * (1 - l_discount)) AS revenue, o_orderdate, o_shippriority
FROM customer JOIN orders ON o_custkey = c_custkey JOIN lineitem ON l_orderkey = o_orderkey
WHERE c_mktsegment = 'MARINE' AND o_orderdate < '1995-03-10' AND l_shipdate > '1995-03-10'
GROUP BY l_orderkey, o_orderdate, o_shippriority ORDER BY revenue DESC, o_orderdate, l_orderkey LIMIT 10;

-- 4 late orders by priority
SELECT o_orderpriority, COUNT(*) FROM orders
WHERE o_orderdate >= '1994-04-01' AND o_orderdate < DATE '1994-04-01' + INTERVAL 3 MONTH
  AND EXISTS (SELECT 1 FROM lineitem WHERE l_orderkey = o_orderkey AND l_receiptdate > l_commitdate)
GROUP BY 1 ORDER BY 1;

-- 5 domestic revenue
SELECT n_name, SUM(l_extendedprice * (1 - l_discount)) AS revenue
FROM customer JOIN orders ON o_custkey = c_custkey JOIN lineitem ON l_orderkey = o_orderkey
     JOIN supplier ON s_suppkey = l_suppkey AND s_nationkey = c_nationkey JOIN nation ON n_nationkey = s_nationkey
     JOIN region ON r_regionkey = n_regionkey
WHERE r_name = 'ASIA' AND o_orderdate >= '1995-01-01' AND o_orderdate < '1996-01-01'
GROUP BY n_name ORDER BY revenue DESC, n_name;

-- 6 cost of discounts
SELECT SUM(l_extendedprice * l_discount) FROM lineitem
WHERE l_shipdate >= '1995-01-01' AND l_shipdate < '1996-01-01' AND l_discount BETWEEN 0.04 AND 0.06 AND l_quantity < 25;

-- 7 trade between two nations
SELECT seller.n_name, buyer.n_name, YEAR(l_shipdate), SUM(l_extendedprice * (1 - l_discount))
FROM supplier JOIN lineitem ON l_suppkey = s_suppkey JOIN orders ON o_orderkey = l_orderkey
     JOIN customer ON c_custkey = o_custkey JOIN nation seller ON seller.n_nationkey = s_nationkey
     JOIN nation buyer ON buyer.n_nationkey = c_nationkey
WHERE (seller.n_name = 'SPAIN' AND buyer.n_name = 'CHILE' OR seller.n_name = 'CHILE' AND buyer.n_name = 'SPAIN')
  AND l_shipdate BETWEEN '1995-01-01' AND '1996-12-31'
GROUP BY 1, 2, 3 ORDER BY 1, 2, 3;

-- 8 market share
SELECT order_year, SUM(CASE WHEN seller_name = 'PERU' THEN volume ELSE 0 END) / SUM(volume)
FROM (SELECT YEAR(o_orderdate) AS order_year, l_extendedprice * (1 - l_discount) AS volume, seller.n_name AS seller_name
      FROM part JOIN lineitem ON l_partkey = p_partkey JOIN supplier ON s_suppkey = l_suppkey
           JOIN orders ON o_orderkey = l_orderkey JOIN customer ON c_custkey = o_custkey
           JOIN nation buyer ON buyer.n_nationkey = c_nationkey JOIN region ON r_regionkey = buyer.n_regionkey
           JOIN nation seller ON seller.n_nationkey = s_nationkey
      WHERE r_name = 'AMERICA' AND o_orderdate BETWEEN '1995-01-01' AND '1996-12-31' AND p_type = 'BULK FORGED STEEL'
     ) AS sales
GROUP BY 1 ORDER BY 1;

-- 9 profit by nation and year
SELECT n_name, YEAR(o_orderdate), SUM(l_extendedprice * (1 - l_discount) - ps_supplycost * l_quantity)
FROM part JOIN lineitem ON l_partkey = p_partkey JOIN supplier ON s_suppkey = l_suppkey
     JOIN partsupp ON ps_partkey = l_partkey AND ps_suppkey = l_suppkey JOIN orders ON o_orderkey = l_orderkey
     JOIN nation ON n_nationkey = s_nationkey
WHERE p_name LIKE '%darkteal%' GROUP BY 1, 2 ORDER BY 1, 2 DESC;

-- 10 customers who return most
SELECT c_custkey, c_name, SUM(l_extendedprice * (1 - l_discount)) AS lost, c_acctbal, n_name, c_address, c_phone, c_comment
FROM customer JOIN orders ON o_custkey = c_custkey JOIN lineitem ON l_orderkey = o_orderkey
     JOIN nation ON n_nationkey = c_nationkey
WHERE o_orderdate >= '1994-01-01' AND o_orderdate < '1994-04-01' AND l_returnflag = 'R'
GROUP BY c_custkey, c_name, c_acctbal, c_phone, n_name, c_address, c_comment ORDER BY lost DESC, c_custkey LIMIT 20;

-- 11 most valuable stock
SELECT ps_partkey, SUM(ps_supplycost * ps_availqty) AS worth
FROM partsupp JOIN supplier ON s_suppkey = ps_suppkey JOIN nation ON n_nationkey = s_nationkey
WHERE n_name = 'POLAND' GROUP BY ps_partkey
HAVING worth > (SELECT SUM(ps_supplycost * ps_availqty) * 0.001
                FROM partsupp JOIN supplier ON s_suppkey = ps_suppkey JOIN nation ON n_nationkey = s_nationkey
                WHERE n_name = 'POLAND')
ORDER BY worth DESC, ps_partkey;

-- 12 late deliveries by mode
SELECT l_shipmode, SUM(CASE WHEN o_orderpriority IN ('1-NOW', '2-SOON') THEN 1 ELSE 0 END),
       SUM(CASE WHEN o_orderpriority NOT IN ('1-NOW', '2-SOON') THEN 1 ELSE 0 END)
FROM orders JOIN lineitem ON l_orderkey = o_orderkey
WHERE l_shipmode IN ('POST', 'SEA') AND l_shipdate < l_commitdate AND l_commitdate < l_receiptdate
  AND l_receiptdate >= '1995-01-01' AND l_receiptdate < '1996-01-01'
GROUP BY 1 ORDER BY 1;

-- 13 customers by number of orders
SELECT order_count, COUNT(*) AS customers
FROM (SELECT c_custkey, COUNT(o_orderkey) AS order_count
      FROM customer LEFT JOIN orders ON o_custkey = c_custkey AND o_comment NOT LIKE '%urgent%freight%'
      GROUP BY c_custkey) AS counted
GROUP BY order_count ORDER BY customers DESC, order_count DESC;

-- 14 share of sale goods
SELECT 100 * SUM(CASE WHEN p_type LIKE 'SALE%' THEN l_extendedprice * (1 - l_discount) ELSE 0 END)
       / SUM(l_extendedprice * (1 - l_discount))
FROM lineitem JOIN part ON p_partkey = l_partkey WHERE l_shipdate >= '1996-05-01' AND l_shipdate < '1996-06-01';

-- 15 best supplier
WITH takings AS (SELECT l_suppkey, SUM(l_extendedprice * (1 - l_discount)) AS total FROM lineitem
                 WHERE l_shipdate >= '1996-04-01' AND l_shipdate < '1996-07-01' GROUP BY l_suppkey)
SELECT s_suppkey, s_name, s_address, s_phone, total FROM supplier JOIN takings ON l_suppkey = s_suppkey
WHERE total = (SELECT MAX(total) FROM takings) ORDER BY s_suppkey;

-- 16 suppliers for each kind of part
SELECT p_brand, p_type, p_size, COUNT(DISTINCT ps_suppkey) AS suppliers
FROM partsupp JOIN part ON p_partkey = ps_partkey
WHERE p_brand <> 'Brand 34' AND p_type NOT LIKE 'FINE MILLED%' AND p_size IN (2, 8, 15, 21, 27, 33, 40, 48)
  AND ps_suppkey NOT IN (SELECT s_suppkey FROM supplier WHERE s_comment LIKE '%buyer%complaints%')
GROUP BY 1, 2, 3 ORDER BY suppliers DESC, 1, 2, 3;

-- 17 revenue of small orders
SELECT SUM(l_extendedprice) / 7 FROM lineitem JOIN part ON p_partkey = l_partkey
WHERE p_brand = 'Brand 42' AND p_container = 'M CRATE'
  AND l_quantity < (SELECT AVG(l_quantity) / 5 FROM lineitem WHERE l_partkey = p_partkey);

-- 18 largest orders
SELECT c_name, c_custkey, o_orderkey, o_orderdate, o_totalprice, SUM(l_quantity)
FROM customer JOIN orders ON o_custkey = c_custkey JOIN lineitem ON l_orderkey = o_orderkey
WHERE o_orderkey IN (SELECT l_orderkey FROM lineitem GROUP BY l_orderkey HAVING SUM(l_quantity) > 290)
GROUP BY 1, 2, 3, 4, 5 ORDER BY o_totalprice DESC, o_orderdate, o_orderkey LIMIT 100;

-- 19 revenue of three offers
SELECT SUM(l_extendedprice * (1 - l_discount)) FROM lineitem, part
WHERE p_partkey = l_partkey AND l_shipmode IN ('AIR', 'COURIER') AND l_shipinstruct = 'BY HAND' AND p_brand = 'Brand 11'
      AND p_container IN ('S BOX', 'S CRATE', 'S SACK', 'S TUBE') AND l_quantity BETWEEN 2 AND 12 AND p_size <= 5
   OR p_partkey = l_partkey AND l_shipmode IN ('AIR', 'COURIER') AND l_shipinstruct = 'BY HAND' AND p_brand = 'Brand 24'
      AND p_container IN ('M BAG', 'M BOX', 'M SACK', 'M TUBE') AND l_quantity BETWEEN 11 AND 21 AND p_size <= 10
   OR p_partkey = l_partkey AND l_shipmode IN ('AIR', 'COURIER') AND l_shipinstruct = 'BY HAND' AND p_brand = 'Brand 53'
      AND p_container IN ('L BOX', 'L CRATE', 'L SACK', 'L TUBE') AND l_quantity BETWEEN 21 AND 31 AND p_size <= 15;

-- 20 overstocked suppliers
SELECT s_name, s_address FROM supplier JOIN nation ON n_nationkey = s_nationkey
WHERE n_name = 'KENYA' AND s_suppkey IN (
    SELECT ps_suppkey FROM partsupp
    WHERE ps_partkey IN (SELECT p_partkey FROM part WHERE p_name LIKE 'palegold%') AND ps_availqty > (
        SELECT SUM(l_quantity) / 2 FROM lineitem
        WHERE l_partkey = ps_partkey AND l_suppkey = ps_suppkey AND l_shipdate >= '1995-01-01' AND l_shipdate < '1996-01-01'))
ORDER BY s_name;

-- 21 suppliers who alone were late
SELECT s_name, COUNT(*) AS delays
FROM supplier JOIN lineitem own ON own.l_suppkey = s_suppkey JOIN orders ON o_orderkey = own.l_orderkey
     JOIN nation ON n_nationkey = s_nationkey
WHERE n_name = 'NEPAL' AND o_orderstatus = 'F' AND own.l_receiptdate > own.l_commitdate
  AND EXISTS (SELECT 1 FROM lineitem other WHERE other.l_orderkey = own.l_orderkey AND other.l_suppkey <> own.l_suppkey)
  AND NOT EXISTS (SELECT 1 FROM lineitem late WHERE late.l_orderkey = own.l_orderkey AND late.l_suppkey <> own.l_suppkey
                                                AND late.l_receiptdate > late.l_commitdate)
GROUP BY s_name ORDER BY delays DESC, s_name LIMIT 100;

-- 22 rich customers with no orders
SELECT LEFT(c_phone, 2) AS country, COUNT(*), SUM(c_acctbal) FROM customer
WHERE LEFT(c_phone, 2) IN ('11', '14', '19', '22', '26', '28', '33')
  AND c_acctbal > (SELECT AVG(c_acctbal) FROM customer
                   WHERE c_acctbal > 0 AND LEFT(c_phone, 2) IN ('11', '14', '19', '22', '26', '28', '33'))
  AND NOT EXISTS (SELECT 1 FROM orders WHERE o_custkey = c_custkey)
GROUP BY 1 ORDER BY 1;

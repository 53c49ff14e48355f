-- A TPC-C-style mix for sysbench: five kinds of transaction on a wholesaler's warehouses, with no think time.
-- A transaction that loses a deadlock or a conflict is run again with the same inputs, and counts once.

sysbench.cmdline.options = {
   warehouses = {"Warehouses", 8},
   shrink = {"Divides the numbers of items, customers and first orders", 1},
}

local DISTRICTS = 10
local SYLLABLES = {"BAR", "OUGHT", "ABLE", "PRI", "PRES", "ESE", "ANTI", "CALLY", "ATION", "EING"}
local TABLES = {
   [[warehouse (w_id INT PRIMARY KEY, w_name VARCHAR(10) NOT NULL, w_address VARCHAR(70) NOT NULL,
      w_tax DECIMAL(4, 4) NOT NULL, w_ytd DECIMAL(14, 2) NOT NULL)]],
   [[district (d_w_id INT, d_id INT, d_name VARCHAR(10) NOT NULL, d_address VARCHAR(70) NOT NULL,
      d_tax DECIMAL(4, 4) NOT NULL, d_ytd DECIMAL(14, 2) NOT NULL, d_next_o_id INT NOT NULL,
      PRIMARY KEY (d_w_id, d_id))]],
   [[customer (c_w_id INT, c_d_id INT, c_id INT, c_first VARCHAR(16) NOT NULL, c_last VARCHAR(16) NOT NULL,
      c_address VARCHAR(90) NOT NULL, c_since DATETIME NOT NULL, c_credit CHAR(2) NOT NULL,
      c_discount DECIMAL(4, 4) NOT NULL, c_balance DECIMAL(14, 2) NOT NULL, c_ytd_payment DECIMAL(14, 2) NOT NULL,
      c_payment_cnt INT NOT NULL, c_delivery_cnt INT NOT NULL, c_data VARCHAR(500) NOT NULL,
      PRIMARY KEY (c_w_id, c_d_id, c_id), KEY by_name (c_w_id, c_d_id, c_last, c_first))]],
   [[history (h_id BIGINT AUTO_INCREMENT PRIMARY KEY, h_c_w_id INT NOT NULL, h_c_d_id INT NOT NULL, h_c_id INT NOT NULL,
      h_w_id INT NOT NULL, h_d_id INT NOT NULL, h_date DATETIME NOT NULL, h_amount DECIMAL(6, 2) NOT NULL,
      h_data VARCHAR(24) NOT NULL)]],
   [[orders (o_w_id INT, o_d_id INT, o_id INT, o_c_id INT NOT NULL, o_entry_d DATETIME NOT NULL, o_carrier_id INT,
      o_ol_cnt INT NOT NULL, o_all_local INT NOT NULL,
      PRIMARY KEY (o_w_id, o_d_id, o_id), KEY by_customer (o_w_id, o_d_id, o_c_id, o_id))]],
   [[new_order (no_w_id INT, no_d_id INT, no_o_id INT, PRIMARY KEY (no_w_id, no_d_id, no_o_id))]],
   [[order_line (ol_w_id INT, ol_d_id INT, ol_o_id INT, ol_number INT, ol_i_id INT NOT NULL,
      ol_supply_w_id INT NOT NULL, ol_delivery_d DATETIME, ol_quantity INT NOT NULL, ol_amount DECIMAL(6, 2) NOT NULL,
      ol_dist_info CHAR(24) NOT NULL, PRIMARY KEY (ol_w_id, ol_d_id, ol_o_id, ol_number))]],
   [[item (i_id INT PRIMARY KEY, i_name VARCHAR(24) NOT NULL, i_price DECIMAL(5, 2) NOT NULL,
      i_data VARCHAR(50) NOT NULL)]],
   [[stock (s_w_id INT, s_i_id INT, s_quantity INT NOT NULL, s_dist_info VARCHAR(240) NOT NULL, s_ytd INT NOT NULL,
      s_order_cnt INT NOT NULL, s_remote_cnt INT NOT NULL, s_data VARCHAR(50) NOT NULL, PRIMARY KEY (s_w_id, s_i_id))]],
}

local uniform = sysbench.rand.uniform
local connection, item_count, customer_count

local function connect()
   connection = sysbench.sql.driver():connect()
   item_count = math.floor(100000 / sysbench.opt.shrink)
   customer_count = math.floor(3000 / sysbench.opt.shrink)
end

local function run(sql, ...)
   return connection:query(sql:format(...))
end

local function rows(sql, ...)
   local result, all = run(sql, ...), {}
   for i = 1, result.nrows do
      all[i] = result:fetch_row()
   end
   return all
end

-- The values of the first row, or nothing.
local function row(sql, ...)
   return unpack(rows(sql, ...)[1] or {})
end

local function text(length_min, length_max)
   return sysbench.rand.string(string.rep("@", uniform(length_min, length_max)))
end

-- From 0 to count - 1, some values much more often than others.
local function skewed(mask, count)
   return (bit.bor(uniform(0, mask), uniform(0, count - 1)) + 7) % count
end

local function last_name(number)
   return SYLLABLES[math.floor(number / 100) + 1] .. SYLLABLES[math.floor(number / 10) % 10 + 1] ..
      SYLLABLES[number % 10 + 1]
end

local function random_last_name()
   return last_name(skewed(255, math.ceil(customer_count / 3)))
end

---- Loading ----

local function fill(name, count, values_of)
   connection:bulk_insert_init("INSERT INTO " .. name .. " VALUES")
   for i = 1, count do
      connection:bulk_insert_next(string.format(values_of(i)))
   end
   connection:bulk_insert_done()
end

local function load_district(w, d)
   run("INSERT INTO district VALUES (%d, %d, '%s', '%s', 0.%04d, %d, %d)", w, d, text(6, 10), text(40, 70),
       uniform(0, 2000), 10 * customer_count, customer_count + 1)
   fill("customer", customer_count, function(c)
      return "(%d, %d, %d, '%s', '%s', '%s', NOW(), '%s', 0.%04d, -10, 10, 1, 0, '%s')", w, d, c, text(8, 16),
         c <= math.ceil(customer_count / 3) and last_name(c - 1) or random_last_name(), text(55, 90),
         uniform(1, 10) == 1 and "BC" or "GC", uniform(0, 5000), text(300, 500)
   end)
   fill("history", customer_count, function(c)
      return "(NULL, %d, %d, %d, %d, %d, NOW(), 10, '%s')", w, d, c, w, d, text(12, 24)
   end)

   local delivered, lines = math.floor(customer_count * 0.7), {}
   fill("orders", customer_count, function(o)
      local line_count = uniform(5, 15)
      for number = 1, line_count do
         lines[#lines + 1] = {o, number}
      end
      -- The multiplier is a prime above any count, so each customer gets one order.
      return "(%d, %d, %d, %d, NOW(), %s, %d, 1)", w, d, o, o * 7919 % customer_count + 1,
         o <= delivered and uniform(1, 10) or "NULL", line_count
   end)
   fill("new_order", customer_count - delivered, function(i)
      return "(%d, %d, %d)", w, d, delivered + i
   end)
   fill("order_line", #lines, function(i)
      local o, number = unpack(lines[i])
      return "(%d, %d, %d, %d, %d, %d, %s, 5, %.2f, '%s')", w, d, o, number, uniform(1, item_count), w,
         o <= delivered and "NOW()" or "NULL", o <= delivered and 0 or uniform(1, 999999) / 100, text(24, 24)
   end)
end

local function load_warehouse(w)
   run("INSERT INTO warehouse VALUES (%d, '%s', '%s', 0.%04d, %d)", w, text(6, 10), text(40, 70), uniform(0, 2000),
       10 * customer_count * DISTRICTS)
   fill("stock", item_count, function(i)
      return "(%d, %d, %d, '%s', 0, 0, 0, '%s')", w, i, uniform(10, 100), text(240, 240), text(26, 50)
   end)
   for d = 1, DISTRICTS do
      load_district(w, d)
   end
end

sysbench.cmdline.commands = {
   create = {function()
      connect()
      for _, definition in ipairs(TABLES) do
         run("CREATE TABLE " .. definition)
      end
      fill("item", item_count, function(i)
         return "(%d, '%s', %.2f, '%s')", i, text(14, 24), uniform(100, 10000) / 100, text(26, 50)
      end)
   end},
   load = {function()
      connect()
      for w = sysbench.tid % sysbench.opt.threads + 1, sysbench.opt.warehouses, sysbench.opt.threads do
         load_warehouse(w)
      end
   end, sysbench.cmdline.PARALLEL_COMMAND},
}

---- Transactions. Each function draws its inputs, and returns a body that may run several times. ----

local function home_or_remote(w, remote_percent)
   if sysbench.opt.warehouses == 1 or uniform(1, 100) > remote_percent then
      return w
   end
   return (w - 1 + uniform(1, sysbench.opt.warehouses - 1)) % sysbench.opt.warehouses + 1
end

local function random_customer()
   return skewed(1023, customer_count) + 1
end

-- Three customers in five are known by name. Of their namesakes, the middle one is meant.
local function customer_finder(w, d)
   local id, name = random_customer(), uniform(1, 5) <= 3 and random_last_name()
   return function()
      if not name then
         return id
      end
      local found = rows("SELECT c_id FROM customer WHERE c_w_id = %d AND c_d_id = %d AND c_last = '%s' " ..
                         "ORDER BY c_first", w, d, name)
      return found[math.ceil(#found / 2)][1]
   end
end

local function take_stock(line, d)
   local quantity, info = row("SELECT s_quantity, SUBSTRING(s_dist_info, %d, 24), s_data FROM stock " ..
                              "WHERE s_w_id = %d AND s_i_id = %d FOR UPDATE", 24 * d - 23, line.supplier, line.item)
   local left = quantity - line.quantity
   run("UPDATE stock SET s_quantity = %d, s_ytd = s_ytd + %d, s_order_cnt = s_order_cnt + 1, " ..
       "s_remote_cnt = s_remote_cnt + %d WHERE s_w_id = %d AND s_i_id = %d",
       left < 10 and left + 91 or left, line.quantity, line.is_remote and 1 or 0, line.supplier, line.item)
   return info
end

local function new_order(w, d)
   local c, lines, all_local = random_customer(), {}, 1
   for number = 1, uniform(5, 15) do
      local supplier = home_or_remote(w, 1)
      lines[number] = {item = skewed(8191, item_count) + 1, supplier = supplier, quantity = uniform(1, 10),
                       is_remote = supplier ~= w}
      all_local = supplier ~= w and 0 or all_local
   end
   -- Stock is locked in one order, as a careful application does.
   table.sort(lines, function(a, b) return a.item < b.item or a.item == b.item and a.supplier < b.supplier end)
   if uniform(1, 100) == 1 then
      lines[#lines].item = item_count + 1
   end

   return function()
      run("SELECT c_discount, c_last, c_credit, w_tax FROM customer, warehouse " ..
          "WHERE w_id = %d AND c_w_id = w_id AND c_d_id = %d AND c_id = %d", w, d, c)
      local o = row("SELECT d_next_o_id, d_tax FROM district WHERE d_w_id = %d AND d_id = %d FOR UPDATE", w, d)
      run("UPDATE district SET d_next_o_id = %d WHERE d_w_id = %d AND d_id = %d", o + 1, w, d)
      run("INSERT INTO orders VALUES (%d, %d, %d, %d, NOW(), NULL, %d, %d)", w, d, o, c, #lines, all_local)
      run("INSERT INTO new_order VALUES (%d, %d, %d)", w, d, o)
      for number, line in ipairs(lines) do
         local price = row("SELECT i_price, i_name, i_data FROM item WHERE i_id = %d", line.item)
         if not price then
            return "ROLLBACK"
         end
         run("INSERT INTO order_line VALUES (%d, %d, %d, %d, %d, %d, NULL, %d, %.2f, '%s')", w, d, o, number,
             line.item, line.supplier, line.quantity, line.quantity * price, take_stock(line, d))
      end
   end
end

local function payment(w, d)
   local c_w = home_or_remote(w, 15)
   local c_d = c_w == w and d or uniform(1, DISTRICTS)
   local find_customer, amount = customer_finder(c_w, c_d), uniform(100, 500000) / 100

   return function()
      run("UPDATE warehouse SET w_ytd = w_ytd + %.2f WHERE w_id = %d", amount, w)
      local w_name = row("SELECT w_name, w_address FROM warehouse WHERE w_id = %d", w)
      run("UPDATE district SET d_ytd = d_ytd + %.2f WHERE d_w_id = %d AND d_id = %d", amount, w, d)
      local d_name = row("SELECT d_name, d_address FROM district WHERE d_w_id = %d AND d_id = %d", w, d)
      local c = find_customer()
      local customer = ("c_w_id = %d AND c_d_id = %d AND c_id = %d"):format(c_w, c_d, c)
      local credit, balance = row("SELECT c_credit, c_balance, c_first, c_last, c_address, c_since, c_discount " ..
                                  "FROM customer WHERE %s FOR UPDATE", customer)
      local note = credit == "BC" and (", c_data = LEFT(CONCAT('%d %d %.2f ', c_data), 500)"):format(w, d, amount) or ""
      run("UPDATE customer SET c_balance = %.2f, c_ytd_payment = c_ytd_payment + %.2f, " ..
          "c_payment_cnt = c_payment_cnt + 1%s WHERE %s", balance - amount, amount, note, customer)
      run("INSERT INTO history VALUES (NULL, %d, %d, %d, %d, %d, NOW(), %.2f, '%s    %s')", c_w, c_d, c, w, d, amount,
          w_name, d_name)
   end
end

local function order_status(w, d)
   local find_customer = customer_finder(w, d)
   return function()
      local c = find_customer()
      run("SELECT c_balance, c_first, c_last FROM customer WHERE c_w_id = %d AND c_d_id = %d AND c_id = %d", w, d, c)
      local o, line_count = row("SELECT o_id, o_ol_cnt, o_entry_d, o_carrier_id FROM orders " ..
                                "WHERE o_w_id = %d AND o_d_id = %d AND o_c_id = %d ORDER BY o_id DESC LIMIT 1", w, d, c)
      local lines = run("SELECT ol_i_id, ol_supply_w_id, ol_quantity, ol_amount, ol_delivery_d FROM order_line " ..
                        "WHERE ol_w_id = %d AND ol_d_id = %d AND ol_o_id = %d", w, d, o)
      assert(lines.nrows == tonumber(line_count), "an order was seen without all its lines")
   end
end

local function deliver_order(w, d, o, carrier)
   local order = ("o_w_id = %d AND o_d_id = %d AND o_id = %d"):format(w, d, o)
   local lines = ("ol_w_id = %d AND ol_d_id = %d AND ol_o_id = %d"):format(w, d, o)
   run("DELETE FROM new_order WHERE no_w_id = %d AND no_d_id = %d AND no_o_id = %d", w, d, o)
   -- The order may be newer than the transaction's snapshot, so these reads lock.
   local c = row("SELECT o_c_id FROM orders WHERE %s FOR UPDATE", order)
   run("UPDATE orders SET o_carrier_id = %d WHERE %s", carrier, order)
   run("UPDATE order_line SET ol_delivery_d = NOW() WHERE %s", lines)
   local total = row("SELECT SUM(ol_amount) FROM order_line WHERE %s FOR UPDATE", lines)
   run("UPDATE customer SET c_balance = c_balance + %s, c_delivery_cnt = c_delivery_cnt + 1 " ..
       "WHERE c_w_id = %d AND c_d_id = %d AND c_id = %d", total, w, d, c)
end

local function delivery(w)
   local carrier = uniform(1, 10)
   return function()
      for d = 1, DISTRICTS do
         local o = row("SELECT no_o_id FROM new_order WHERE no_w_id = %d AND no_d_id = %d " ..
                       "ORDER BY no_o_id LIMIT 1 FOR UPDATE", w, d)
         if o then
            deliver_order(w, d, o, carrier)
         end
      end
   end
end

local function stock_level(w, d)
   local threshold = uniform(10, 20)
   return function()
      local next_order = row("SELECT d_next_o_id FROM district WHERE d_w_id = %d AND d_id = %d", w, d)
      run("SELECT COUNT(DISTINCT s_i_id) FROM order_line JOIN stock ON s_w_id = %d AND s_i_id = ol_i_id " ..
          "WHERE ol_w_id = %d AND ol_d_id = %d AND ol_o_id >= %d AND ol_o_id < %d AND s_quantity < %d",
          w, w, d, next_order - 20, next_order, threshold)
   end
end

local MIX = {{45, new_order}, {43, payment}, {4, order_status}, {4, delivery}, {4, stock_level}}

local function draw_transaction()
   local percent = uniform(1, 100)
   for _, kind in ipairs(MIX) do
      percent = percent - kind[1]
      if percent <= 0 then
         return kind[2](sysbench.tid % sysbench.opt.warehouses + 1, uniform(1, DISTRICTS))
      end
   end
end

local unfinished

thread_init = connect

-- After a deadlock or a lock timeout, sysbench calls this again within the same timed event.
function event()
   if unfinished then
      run("ROLLBACK")
   end
   unfinished = unfinished or draw_transaction()
   run("BEGIN")
   run(unfinished() or "COMMIT")
   unfinished = nil
end

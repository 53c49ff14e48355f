-- Every client adds one to the same row of `counter`.

sysbench.cmdline.options = {
   explicit = {"Read, add and write in a transaction, instead of using one statement", false},
}

function thread_init()
   connection = sysbench.sql.driver():connect()
end

function event()
   if sysbench.opt.explicit then
      connection:query("BEGIN")
      local n = connection:query_row("SELECT n FROM counter WHERE id = 1 FOR UPDATE")
      connection:query(("UPDATE counter SET n = %d WHERE id = 1"):format(n + 1))
      connection:query("COMMIT")
   else
      connection:query("UPDATE counter SET n = n + 1 WHERE id = 1")
   end
end

;; A plain component, so each export is a tool. It starts with one page of memory.
(component
  (import "sandgate:plugin/runtime@0.1.0" (instance $runtime
    (type $levels (enum "debug" "info" "warn" "error"))
    (export "level" (type $level (eq $levels)))
    (export "log" (func (param "level" $level) (param "text" string)))))
  (import "sandgate:plugin/task@0.1.0" (instance $task
    (export "progress" (func (param "text" string)))))

  ;; A module of its own, since the imports need a memory before the code that uses them exists.
  (core module $heap
    (memory (export "memory") 1)
    ;; No export takes more than one string.
    (func (export "realloc") (param i32 i32 i32 i32) (result i32) (i32.const 16)))
  (core instance $heap (instantiate $heap))
  (alias core export $heap "memory" (core memory $memory))
  (alias core export $heap "realloc" (core func $realloc))
  (core func $log (canon lower (func $runtime "log") (memory $memory)))
  (core func $progress (canon lower (func $task "progress") (memory $memory)))

  (core module $code
    (import "env" "memory" (memory 1))
    (import "env" "log" (func $log (param i32 i32 i32)))
    (import "env" "progress" (func $progress (param i32 i32)))
    (table $table 0 funcref)
    (global $calls (mut i32) (i32.const 0))

    ;; Counts its calls twice, in a global and in memory, and gives the larger count.
    (func (export "count") (result i32)
      (global.set $calls (i32.add (global.get $calls) (i32.const 1)))
      (i32.store (i32.const 8) (i32.add (i32.load (i32.const 8)) (i32.const 1)))
      (select (global.get $calls) (i32.load (i32.const 8))
        (i32.gt_u (global.get $calls) (i32.load (i32.const 8)))))

    ;; Grows a page at a time, and gives the pages that it then has.
    (func (export "grow") (param $pages i32) (result i32)
      (loop $again
        (drop (memory.grow (i32.const 1)))
        (br_if $again (local.tee $pages (i32.sub (local.get $pages) (i32.const 1)))))
      (memory.size))

    (func (export "grow-table") (param $elements i32) (result i32)
      (drop (table.grow $table (ref.null func) (local.get $elements)))
      (table.size $table))

    ;; Tells the host that it has started, and never ends.
    (func (export "spin")
      (call $progress (i32.const 0) (i32.const 0))
      (loop $forever (br $forever)))

    ;; Returns a string of that many bytes.
    (func (export "flood") (param $bytes i32) (result i32)
      (drop (memory.grow (i32.add (i32.shr_u (local.get $bytes) (i32.const 16)) (i32.const 1))))
      (i32.store (i32.const 0) (i32.const 65536))
      (i32.store (i32.const 4) (local.get $bytes))
      (i32.const 0))

    (func (export "report") (param $text i32) (param $length i32) (param $times i32)
      (loop $again
        (call $progress (local.get $text) (local.get $length))
        (br_if $again (local.tee $times (i32.sub (local.get $times) (i32.const 1))))))

    (func (export "log") (param $text i32) (param $length i32) (param $times i32)
      (loop $again
        (call $log (i32.const 1) (local.get $text) (local.get $length))
        (br_if $again (local.tee $times (i32.sub (local.get $times) (i32.const 1))))))

    ;; Logs the text as an error, and traps.
    (func (export "panic") (param $text i32) (param $length i32)
      (call $log (i32.const 3) (local.get $text) (local.get $length))
      (unreachable)))
  (core instance $code (instantiate $code
    (with "env" (instance
      (export "memory" (memory $memory))
      (export "log" (func $log))
      (export "progress" (func $progress))))))

  (func (export "count") (result u32) (canon lift (core func $code "count")))
  (func (export "grow") (param "pages" u32) (result u32) (canon lift (core func $code "grow")))
  (func (export "grow-table") (param "elements" u32) (result u32) (canon lift (core func $code "grow-table")))
  (func (export "spin") (canon lift (core func $code "spin")))
  (func (export "flood") (param "bytes" u32) (result string) (canon lift (core func $code "flood") (memory $memory)))
  (func (export "report") (param "text" string) (param "times" u32)
    (canon lift (core func $code "report") (memory $memory) (realloc $realloc)))
  (func (export "log") (param "text" string) (param "times" u32)
    (canon lift (core func $code "log") (memory $memory) (realloc $realloc)))
  (func (export "panic") (param "text" string)
    (canon lift (core func $code "panic") (memory $memory) (realloc $realloc))))

;; Module fields for a guest that uses `wasi.wit`. Results that need memory go to address 1024.
(import "wasi:io/poll@0.2.3" "[method]pollable.ready" (func $ready (param i32) (result i32)))
(import "wasi:io/poll@0.2.3" "[method]pollable.block" (func $block (param i32)))
(import "wasi:io/poll@0.2.3" "[resource-drop]pollable" (func $cancel (param i32)))
(import "wasi:io/poll@0.2.3" "poll" (func $poll (param i32 i32 i32)))
(import "wasi:io/streams@0.2.3" "[method]input-stream.blocking-read" (func $read (param i32 i64 i32)))
(import "wasi:io/streams@0.2.3" "[method]output-stream.blocking-write-and-flush" (func $write (param i32 i32 i32 i32)))
(import "wasi:io/streams@0.2.3" "[method]output-stream.write-zeroes" (func $write-zeroes (param i32 i64 i32)))
(import "wasi:cli/stdin@0.2.3" "get-stdin" (func $stdin (result i32)))
(import "wasi:cli/stdout@0.2.3" "get-stdout" (func $stdout (result i32)))
(import "wasi:cli/stderr@0.2.3" "get-stderr" (func $stderr (result i32)))
(import "wasi:cli/exit@0.2.3" "exit" (func $exit (param i32)))
(import "wasi:cli/environment@0.2.3" "get-environment" (func $environment (param i32)))
(import "wasi:cli/environment@0.2.3" "get-arguments" (func $arguments (param i32)))
(import "wasi:clocks/monotonic-clock@0.2.3" "now" (func $now (result i64)))
(import "wasi:clocks/monotonic-clock@0.2.3" "subscribe-duration" (func $timer (param i64) (result i32)))
(import "wasi:clocks/wall-clock@0.2.3" "now" (func $date (param i32)))
(import "wasi:random/random@0.2.3" "get-random-bytes" (func $random-bytes (param i64 i32)))
(import "wasi:random/random@0.2.3" "get-random-u64" (func $random (result i64)))
(import "wasi:filesystem/preopens@0.2.3" "get-directories" (func $directories (param i32)))
(import "wasi:sockets/instance-network@0.2.3" "instance-network" (func $network (result i32)))
(import "wasi:sockets/tcp-create-socket@0.2.3" "create-tcp-socket" (func $socket (param i32 i32)))
(import "wasi:sockets/ip-name-lookup@0.2.3" "resolve-addresses" (func $resolve (param i32 i32 i32 i32)))
(import "wasi:http/types@0.2.3" "[constructor]fields" (func $headers (result i32)))
(import "wasi:http/types@0.2.3" "[constructor]outgoing-request" (func $request (param i32) (result i32)))
(import "wasi:http/types@0.2.3" "[method]outgoing-request.set-authority"
  (func $set-authority (param i32 i32 i32 i32) (result i32)))
(import "wasi:http/outgoing-handler@0.2.3" "handle" (func $send (param i32 i32 i32 i32)))

;; Sets the answer's delay, which is how a test gets a number out.
(func $report (param i64) (i32.store (i32.const 16) (i32.const 1)) (i64.store (i32.const 24) (local.get 0)))
;; Reports the length of the list that the last call returned, plus one.
(func $report-length (call $report (i64.add (i64.const 1) (i64.load32_u (i32.const 1028)))))
;; Reports the case of the error that the last call returned, and crashes if there was none.
(func $report-error
  (if (i32.eqz (i32.load8_u (i32.const 1024))) (then unreachable))
  (call $report (i64.load8_u (i32.const 1028))))
;; Writes to a stream so many bytes from so far past address 8192.
(func $print (param $stream i32) (param $from i32) (param $length i32)
  (call $write (local.get $stream) (i32.add (i32.const 8192) (local.get $from)) (local.get $length) (i32.const 1024)))

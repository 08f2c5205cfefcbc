//! Real programs whose error only their log explains, under `adaptive` with no parameters.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    thread,
};

use serde_json::{Value, json};

use crate::harness::{Finished, Scratch};

/// Keeps 160 MB in the heap.
const JAVA: &str = "class Hog { public static void main(String[] args) {
    var kept = new java.util.ArrayList<byte[]>();
    while (kept.size() < 2560) kept.add(new byte[65536]);
} }";

fn run(scratch: &Scratch, script: &str) -> Finished {
    let task = json!({"name": "work", "strategy": "adaptive", "memory": "256Mi", "script": script});
    scratch.run(&json!({"tasks": [task]}).to_string()).finish()
}

#[track_caller]
fn assert_rescued(run: &Finished, cause: &str) -> Vec<Value> {
    let launches = run.exits(0).launches("work");
    let (last, failed) = launches.split_last().unwrap();
    assert!(!failed.is_empty() && failed.iter().all(|launch| launch["cause"] == cause), "{run}");
    assert_eq!(last["outcome"], "succeeded");
    launches
}

#[test]
#[ignore = "needs Java, Node and curl"]
fn a_jvm_whose_heap_follows_its_limit_is_rescued() {
    let scratch = Scratch::new();
    scratch.write("Hog.java", JAVA);
    assert_rescued(&run(&scratch, "java -XX:+UseSerialGC -Xmx$((RETRIAL_MEMORY_MB / 4))m Hog.java"), "heap");
}

#[test]
#[ignore = "needs Java, Node and curl"]
fn a_jvm_whose_heap_is_fixed_is_not_grown_to_the_ceiling() {
    let scratch = Scratch::new();
    scratch.write("Hog.java", JAVA);
    let script = "java -XX:+UseSerialGC -Xmx64m Hog.java";
    let task = json!({"name": "work", "strategy": "adaptive", "memory": "256Mi", "maxRetries": 20, "script": script});
    let run = scratch.run(&json!({"tasks": [task]}).to_string()).finish();
    assert!(run.exits(1).says("RETRIAL_MEMORY_MB").launches("work").len() <= 4, "{run}");
}

#[test]
#[ignore = "needs Java, Node and curl"]
fn node_is_rescued() {
    let scratch = Scratch::new();
    scratch.write("hog.js", "const kept = []; while (kept.length < 12000) kept.push(new Array(1000).fill(0.5));");
    assert_rescued(&run(&scratch, "ulimit -c 0; node --max-old-space-size=$((RETRIAL_MEMORY_MB / 4)) hog.js"), "heap");
}

/// The child kills itself, since a local run stops the whole task when the kernel kills one process of it.
#[test]
fn a_shell_whose_child_is_killed_is_rescued() {
    let script = "#!/bin/bash\nsh -c 'test $RETRIAL_MEMORY_MB -ge 512 || kill -KILL $$' || exit 1";
    assert_rescued(&run(&Scratch::new(), script), "memory");
}

#[test]
#[ignore = "needs Java, Node and curl"]
fn a_client_outlasts_a_server_that_answers_503_for_a_while() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let script = format!("curl --fail --silent --show-error --noproxy '*' http://{}/", server.local_addr().unwrap());
    thread::spawn(move || {
        for status in ["503 Service Unavailable", "503 Service Unavailable", "200 OK"] {
            let (client, _) = server.accept().unwrap();
            BufReader::new(&client).lines().map_while(Result::ok).find(String::is_empty);
            write!(&client, "HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n").unwrap();
        }
    });
    let launches = assert_rescued(&run(&Scratch::new(), &script), "transient");
    let waits = [0, 1].map(|at| launches[at]["decision"]["next"]["delayMs"].as_u64().unwrap());
    assert!(0 < waits[0] && waits[0] < waits[1], "{waits:?}");
    assert_eq!(launches[2]["memoryBytes"], launches[0]["memoryBytes"]);
}

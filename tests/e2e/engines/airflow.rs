//! The Airflow adapter, in the real Airflow that `tests/engines/airflow` installs.

use std::{
    env, fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::{Value, json};

use crate::harness::{Invocation, Namespace, Running, binary, blocks, repository};

const GUIDE: &str = "docs/engines/airflow.md";
/// Installs the adapter in the test's own folder, since the tests share one Airflow.
const INSTALL: &str = "pip install --quiet --no-deps --no-build-isolation --target site";

/// An Airflow with a database of its own, whose pods go to the namespace.
struct Airflow<'a> {
    namespace: &'a Namespace,
    programs: PathBuf,
    /// The operator deletes its pods, so they are watched.
    watch: Running,
}

impl<'a> Airflow<'a> {
    fn new(namespace: &'a Namespace, dags: &str) -> Self {
        // Not through the harness, which has a cache folder of its own.
        let installed = Command::new(repository("tests/engines/airflow")).output().unwrap();
        assert!(installed.status.success(), "{}", String::from_utf8_lossy(&installed.stderr));
        let home = PathBuf::from(String::from_utf8(installed.stdout).unwrap().trim_end());
        namespace.write("airflow.db", fs::read(home.join("airflow.db")).unwrap());
        namespace.write("dags/samples.py", dags);
        symlink(repository("plugins"), namespace.path("plugins")).unwrap();
        let watch = namespace.try_kubectl(&["get", "pods", "--watch", r#"--output=jsonpath={@}{"\n"}"#]).start();
        Self { namespace, programs: home.join("venv/bin"), watch }
    }

    /// Points a command at this Airflow, with `folders` first on its path.
    fn around(&self, command: Invocation, folders: &[&Path]) -> Invocation {
        // The user's own settings could name their database.
        let own = env::vars_os().map(|(name, _)| name).filter(|name| name.to_string_lossy().starts_with("AIRFLOW"));
        let path = [folders, &[&self.programs, "/usr/bin".as_ref(), "/bin".as_ref()]].concat();
        let namespace = json!({"conn_type": "kubernetes", "extra": {"namespace": self.namespace.name}});
        command
            .with(|command| own.for_each(|name| _ = command.env_remove(name)))
            // Airflow is installed uncompiled, and each start would compile it anew.
            .env("PYTHONDONTWRITEBYTECODE", "")
            .env("PATH", env::join_paths(path).unwrap())
            .env("AIRFLOW_HOME", self.namespace.path(""))
            .env("AIRFLOW__CORE__LOAD_EXAMPLES", "false")
            .env("AIRFLOW__CORE__PLUGINS_FOLDER", self.namespace.path("no-plugins"))
            .env("AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT", "600")
            .env("AIRFLOW_CONN_KUBERNETES_DEFAULT", namespace.to_string())
    }

    /// `airflow` with the adapter, and without `retrial`.
    fn alone(&self, args: &[&str]) -> Invocation {
        self.with_folders(args, &[])
    }

    /// `airflow` with the adapter and `retrial`.
    fn command(&self, args: &[&str]) -> Invocation {
        self.with_folders(args, &[binary().parent().unwrap()])
    }

    fn with_folders(&self, args: &[&str], folders: &[&Path]) -> Invocation {
        let command = self.around(self.namespace.program(self.programs.join("airflow")), folders);
        command.env("PYTHONPATH", repository("plugins/engines/airflow")).args(args)
    }

    /// Each task's state and number of tries, such as `align[1] success 2`.
    fn tasks(&self) -> Vec<String> {
        let query = "select task_id || iif(map_index < 0, '', '[' || map_index || ']') || ' ' || ifnull(state, 'none') \
                     || ' ' || try_number from task_instance order by 1";
        let script = "import sqlite3, sys\n\
                      for row in sqlite3.connect('airflow.db', timeout=60).execute(sys.argv[1]): print(*row)";
        let rows = self.namespace.program(self.programs.join("python")).args(["-c", script, query]).finish();
        rows.exits(0).stdout.lines().map(str::to_owned).collect()
    }

    /// Each pod that a task has had, as it was created. The task is written as in `tasks`.
    fn pods(&self, task: &str) -> Vec<Value> {
        let is_of_the_task = |pod: &Value| {
            let label = |name: &str| pod["metadata"]["labels"][name].as_str();
            let item = label("map_index").map(|index| format!("[{index}]")).unwrap_or_default();
            label("task_id").is_some_and(|name| format!("{name}{item}") == task)
        };
        let mut pods = Vec::<Value>::new();
        for pod in self.watch.stdout().lines().filter_map(|line| serde_json::from_str(line).ok()).filter(is_of_the_task)
        {
            if pods.iter().all(|seen| seen["metadata"]["uid"] != pod["metadata"]["uid"]) {
                pods.push(pod);
            }
        }
        pods
    }

    /// One field of the spec of each of those pods.
    fn each(&self, task: &str, pointer: &str) -> Value {
        self.pods(task).iter().map(|pod| pod["spec"].pointer(pointer).cloned()).collect()
    }
}

const RESOURCES: &str = "/containers/0/resources";
const LIMIT: &str = "/containers/0/resources/limits/memory";

#[test]
#[ignore = "needs a cluster"]
fn an_oom_kill_is_rescued_and_a_bug_fails_at_once_with_retries_left() {
    let namespace = Namespace::new();
    let airflow = Airflow::new(&namespace, &blocks(GUIDE, "python")[0]);
    let page = airflow.around(namespace.page(GUIDE, &[("pip install", INSTALL)]), &[]);
    let run = page.env("PYTHONPATH", namespace.path("site")).finish_slowly();

    run.exits(1);
    assert_eq!(airflow.tasks(), ["buggy failed 1", "hungry success 2"], "{run}");
    let size = |request, limit| json!({"requests": {"memory": request}, "limits": {"memory": limit}});
    assert_eq!(airflow.each("hungry", RESOURCES), json!([size("50Mi", "100Mi"), size("100Mi", "200Mi")]));
    let is_shown =
        |line: &str| line.contains("Retry policy decision") && line.contains(blocks(GUIDE, "text")[0].trim());
    assert!(run.stdout.lines().any(is_shown), "{run}");
}

mod slow {
    use std::{
        net::{TcpListener, TcpStream},
        os::unix::process::CommandExt,
        time::Duration,
    };

    use super::*;
    use crate::{controller::Install, harness::wait_within};

    const DAGS: &str = include_str!("airflow/failures.py");
    /// Airflow takes minutes to start on a busy machine.
    const PATIENCE: Duration = Duration::from_secs(900);

    #[test]
    #[ignore = "needs a cluster"]
    fn each_task_gets_more_of_what_it_lacked_while_airflow_has_retries() {
        let namespace = Namespace::new();
        let airflow = Airflow::new(&namespace, DAGS);
        let run = airflow.command(&["dags", "test", "limits"]).finish_slowly();

        let ends =
            ["bounded failed 2", "late success 2", "logged success 2", "mapped[0] success 2", "mapped[1] success 3"];
        assert_eq!(airflow.tasks(), ends, "{run}");
        assert_eq!(airflow.each("mapped[0]", LIMIT), json!(["100Mi", "200Mi"]));
        assert_eq!(airflow.each("mapped[1]", LIMIT), json!(["100Mi", "200Mi", "400Mi"]));
        assert_eq!(airflow.each("late", "/activeDeadlineSeconds"), json!([30, 60]), "{run}");
        let requests = ["50Mi", "100Mi"].map(|amount| json!({"requests": {"memory": amount}}));
        assert_eq!(airflow.each("logged", RESOURCES), json!(requests), "{run}");
        assert!(run.stdout.contains("Airflow has no retries left"), "{run}");

        let folder = fs::read_dir(namespace.path("state/dag_id=limits")).unwrap().next().unwrap().unwrap().path();
        let replay = namespace.retrial(&["replay", "--strategy", "ignore"]).args([&folder]).finish();
        replay.exits(0).says("Task `mapped[1]`, attempt 2").says("would change 3 of 3 recorded decisions");
        let report = namespace.retrial(&["report"]).args([&folder]).finish();
        assert!(report.exits(0).stdout.contains("3 failures of 2 tasks"), "{report}");
    }

    #[test]
    #[ignore = "needs a cluster"]
    fn an_evicted_task_is_retried_at_the_same_size_away_from_its_node() {
        let namespace = Namespace::new();
        let airflow = Airflow::new(&namespace, DAGS);
        let run = airflow.command(&["dags", "test", "evictions"]).start();
        wait_within(PATIENCE, "the operator to follow the log", || run.stdout().contains("] ready").then_some(()));
        let pod = &namespace.pods()[0];
        namespace.evict(pod["metadata"]["name"].as_str().unwrap());

        let run = run.finish();
        assert_eq!(airflow.tasks(), ["evicted success 2"], "{run}");
        assert_eq!(airflow.each("evicted", LIMIT), json!(["100Mi", "100Mi"]));
        assert_eq!(airflow.each("evicted", "/nodeSelector/kubernetes.io~1os"), json!(["linux", "linux"]));
        let avoided =
            "/affinity/nodeAffinity/preferredDuringSchedulingIgnoredDuringExecution/0/preference/matchFields/0";
        let node = json!({"key": "metadata.name", "operator": "NotIn", "values": [pod["spec"]["nodeName"]]});
        assert_eq!(airflow.each("evicted", avoided), json!([null, node]), "{run}");
    }

    #[test]
    #[ignore = "needs a cluster"]
    fn airflow_retries_by_itself_and_says_why_if_retrial_cannot_decide() {
        let (missing, refusing) = (Namespace::new(), "no-such.wasm");
        for (namespace, reason) in [(&missing, "there is no `retrial`"), (&Namespace::beside(&missing), refusing)] {
            let (airflow, args) = (Airflow::new(namespace, DAGS), ["dags", "test", "undecided"]);
            let run = if reason == refusing { airflow.command(&args) } else { airflow.alone(&args) }.finish_slowly();
            assert_eq!(airflow.tasks(), ["misspelt success 2", "uncalled success 2"], "{run}");
            for reason in [reason, "needs `callbacks=[RetrialCallback]`"] {
                let warns = |line: &str| line.contains("Airflow's own retries apply") && line.contains(reason);
                assert!(run.stdout.lines().any(warns), "no warning has {reason}\n{run}");
            }
        }
    }

    /// A server of Airflow's, in a process group that ends with the test.
    struct Server(Running);

    impl Server {
        fn start(command: Invocation) -> Self {
            Self(command.with(|command| _ = command.process_group(0)).start())
        }
    }

    impl Drop for Server {
        fn drop(&mut self) {
            self.0.kill_group();
        }
    }

    /// Each try is a process of its own here, as on separate workers.
    #[test]
    #[ignore = "needs a cluster"]
    fn under_a_scheduler_attempts_are_counted_and_a_cleared_task_starts_afresh() {
        let namespace = Namespace::new();
        let airflow = Airflow::new(&namespace, DAGS);
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let command = |args: &[&str]| {
            let command = airflow.command(args).env("AIRFLOW__API__BASE_URL", format!("http://{address}"));
            command.env("AIRFLOW__CORE__PARALLELISM", "1").env("AIRFLOW__WORKERS__EXECUTION_API_TIMEOUT", "60")
        };
        command(&["dags", "reserialize"]).finish_slowly().exits(0);
        let port = address.port().to_string();
        let api = Server::start(command(&["api-server", "--apps=execution", "--host=127.0.0.1", "--port", &port]));
        command(&["dags", "trigger", "cleared"]).finish_slowly().exits(0);
        wait_within(PATIENCE, "the API server", || TcpStream::connect(address).ok());
        let _servers = (api, Server::start(command(&["scheduler", "--skip-serve-logs"])));
        let end =
            || wait_within(PATIENCE, "the task to fail", || airflow.tasks().pop().filter(|it| it.contains("failed")));

        assert_eq!(end(), "hungry failed 2");
        command(&["tasks", "clear", "cleared", "--yes"]).finish_slowly().exits(0);
        assert_eq!(end(), "hungry failed 4");
        assert_eq!(airflow.each("hungry", LIMIT), json!(["100Mi", "200Mi", "100Mi", "200Mi"]));
    }

    #[test]
    #[ignore = "needs a cluster"]
    fn a_job_that_names_the_controller_is_rescued_within_one_try() {
        let install = Install::namespaced();
        let _controller = install.controller(&[]);
        let airflow = Airflow::new(&install, &blocks(GUIDE, "python")[1]);
        let run = airflow.alone(&["dags", "test", "jobs"]).finish_slowly();

        run.exits(0);
        assert_eq!(airflow.tasks(), ["hungry success 1"], "{run}");
        assert_eq!(airflow.each("hungry", LIMIT), json!(["100Mi", "200Mi"]));
    }
}

//! What only the local backend does.

mod memory;
mod processes;

pub(crate) use self::memory::run_with_cgroups;
use crate::harness::Scratch;

#[test]
fn a_run_says_what_it_cannot_honour() {
    let tasks = "tasks: [{name: a, script: 'true', image: busybox:1.36, pod: {spec: {serviceAccountName: lab}}}]";
    Scratch::new().run(tasks).finish().exits(0).says("`image`").says("`pod`");
    Scratch::new().run("tasks: [{name: a, script: 'true'}]").finish().exits(0).never_says("image");
}

#[test]
fn a_task_does_not_read_the_standard_input_of_retrial() {
    let scratch = Scratch::new();
    let run = scratch.run("tasks: [{name: a, command: [cat]}]").finish_with_input("meant for the next command\n");
    assert_eq!(scratch.log(&run.exits(0).launches("a")[0]), "");
}

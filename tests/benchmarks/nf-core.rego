# The rule of the shipped strategy nf-core, for the benchmark against OPA.
package strategy

default action := "finish"

action := "retry" if input.exitStatus in {104, 175}

action := "retry" if {
	input.exitStatus >= 130
	input.exitStatus <= 145
}

# The Go SDK's own edges, for the conformance strategy.
cases:
  - name: a panic names its line
    task: panic
    failure: {exitStatus: 1}
    expect: {fault: error, message: "panic at main.go:30: out of ideas"}

  - name: input of more than a page gets memory of its own
    failure: {exitStatus: 1}
    params:
      a: &a A hundred bytes of text, which the aliases below repeat until there is more of it than one page holds.
      b: &b [*a, *a, *a, *a, *a, *a, *a, *a, *a, *a]
      c: &c [*b, *b, *b, *b, *b, *b, *b, *b, *b, *b]
      d: [*c, *c, *c, *c, *c, *c, *c, *c, *c, *c]
    expect: finish

@0xa48ed5711c455e52;
using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("cultivar");

using import "task.capnp".Target;

# What `cultivar doctor` prints with --json. Field names are a contract with users' programs.

struct Diagnosis {
  ready @0 :Bool;     # No check failed.
  target @1 :Target;  # What the host was checked for.
  checks @2 :List(Check);
  untried @3 :List(Text);  # What no check can vouch for.

  struct Check {
    subject @0 :Text;
    status @1 :Status;
    detail @2 :Text;
    remedy @3 :Text;  # Empty if there is nothing to mend.
  }

  enum Status {
    ok @0;
    absent @1;   # This target does not need it.
    warning @2;  # The host can work, with less.
    failed @3;
  }
}

// What the two ends of a clock crossing are told by crossing_reset.
package crossing_pkg;
  // An end is cleared only while the other is held, so neither ever acts on a pointer's jump.
  typedef struct packed {
    logic hold;   // Move nothing.
    logic clear;  // Forget everything. Implies hold.
  } side_t;

  // Registers on each stream between the core and a hard block, which may be on another die.
  /* verilator lint_off UNUSEDPARAM */
  localparam int DieStages = 2;
  /* verilator lint_on UNUSEDPARAM */
endpackage

// Where a stream_checker's violation goes: a line of key, instance and what happened.
package stream_report_pkg;
  /* verilator coverage_off */
  function automatic void report(string stream, logic still_valid);
    /* verilator no_inline_task */
    string path, line;
    int    file;
    line = $sformatf("%s %s its offer at %t", stream, still_valid ? "changed" : "withdrew", $time);
    if ($value$plusargs("violations=%s", path) == 0) $fatal(1, "%s", line);
    file = $fopen(path, "a");
    $fdisplay(file, "%s", line);
    $fclose(file);
  endfunction
  /* verilator coverage_on */
endpackage

// Finds each text's content type: its last byte that is not zero (RFC 8446, 5.4). A row a cycle.
module tls_unpadder
  import bridge_pkg::*;
  import gcm_pkg::*;
  import tls_pkg::*;
#(
  parameter int Records = 16  // That have been announced and whose content has not been taken.
) (
  input  logic      clk_i,
  input  logic      rst_i,

  input  logic      announces_i,  // At least two cycles before a text's first row.
  input  text_row_t last_row_i,
  input  logic      row_valid_i,
  input  beat_t     row_i,  // Zeros beyond the text's end.

  output logic      content_valid_o,
  input  logic      content_ready_i,
  output content_t  content_o
);
  localparam int Group = 8;

  typedef struct packed {
    logic  any;
    logic  is_data;
    logic  is_alert;
    lane_t lane;
  } find_t;

  function automatic find_t last_of(find_t [Group-1:0] finds);
    find_t last = '0;
    for (int i = 0; i < Group; i++) if (finds[i].any) last = finds[i];
    return last;
  endfunction

  logic                         ends;
  text_row_t                    last_row, row_q, rows_q[3:1];
  logic [3:1]                   valid_q;
  logic [4:1]                   ends_q;
  find_t [Group-1:0][Group-1:0] bytes_q;
  find_t [Group-1:0]            groups_q;
  find_t                        found_q;
  content_t                     content_q;

  assign ends = row_valid_i && row_q == last_row;

  stream_fifo #(.data_t(text_row_t), .Depth(Records), .NeverFull(1)) u_lengths (
    .clk_i, .rst_i,
    .in_valid_i(announces_i), .in_ready_o(), .in_data_i(last_row_i),
    .out_valid_o(), .out_ready_i(ends), .out_data_o(last_row), .level_o()
  );

  always_ff @(posedge clk_i) begin
    valid_q <= {valid_q[2:1], row_valid_i};
    ends_q  <= {ends_q[3:1], ends};
    if (row_valid_i) begin
      row_q     <= ends ? '0 : row_q + 1'b1;
      rows_q[1] <= row_q;
      for (int i = 0; i < BeatBytes; i++) begin
        bytes_q[i/Group][i%Group] <=
            '{row_i[i] != '0, row_i[i] == ApplicationData, row_i[i] == Alert, lane_t'(i)};
      end
    end
    if (valid_q[1]) begin
      rows_q[2] <= rows_q[1];
      for (int i = 0; i < Group; i++) groups_q[i] <= last_of(bytes_q[i]);
    end
    if (valid_q[2]) {rows_q[3], found_q} <= {rows_q[2], last_of(groups_q)};
    if (valid_q[3] && (found_q.any || rows_q[3] == '0)) begin
      content_q <= '{found_q.is_data, found_q.is_alert, {rows_q[3], found_q.lane}};
    end
    if (rst_i) {valid_q, ends_q, row_q} <= '0;
  end

  stream_fifo #(.data_t(content_t), .Depth(Records), .NeverFull(1)) u_contents (
    .clk_i, .rst_i,
    .in_valid_i(ends_q[4]), .in_ready_o(), .in_data_i(content_q),
    .out_valid_o(content_valid_o), .out_ready_i(content_ready_i), .out_data_o(content_o),
    .level_o()
  );
endmodule

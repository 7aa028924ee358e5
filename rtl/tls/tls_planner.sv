// Turns a slice of a record, as it is on the wire, into the slice of its message that `gcm` needs:
// whole rows, and all of them for a tag. That takes five cycles. Other slices pass, one a cycle.
module tls_planner
  import bridge_pkg::*;
  import framer_pkg::*;
  import framing_pkg::*;
  import gcm_pkg::*;
  import tls_pkg::*;
(
  input  logic    clk_i,
  input  logic    rst_i,
  output logic    busy_o,

  input  logic    wire_valid_i,
  output logic    wire_ready_o,
  input  slice_t  wire_i,
  input  origin_t wire_origin_i,
  output logic    slice_valid_o,
  input  logic    slice_ready_i,
  output slice_t  slice_o,

  output logic    load_valid_o,
  input  logic    load_ready_i,
  output logic    job_valid_o,
  input  logic    job_ready_i,
  output job_t    job_o,

  input  logic    room_i,  // For one more cut.
  output logic    cut_valid_o,
  output cut_t    cut_o,
  output logic    ends_o  // With the cut: its rows include the trailer.
);
  localparam item_bytes_t Header = item_bytes_t'(HeaderBytes), Tag = item_bytes_t'(TagBytes);
  localparam item_bytes_t Framing = item_bytes_t'(HeaderBytes + TrailerBytes);

  // A slice waits in its register for the steps that it needs: none, unless it is sealed.
  typedef enum logic [2:0] {
    VACANT,
    MEASURE,
    CUT,
    SPAN,
    ASK,
    LOAD,
    PASS
  } step_e;

  step_e       step_q;
  slice_t      slice_q;
  /* verilator lint_off UNUSEDSIGNAL */
  origin_t     origin_q;
  /* verilator lint_on UNUSEDSIGNAL */
  item_bytes_t plain_q, tag_at_q, text_from_q, text_last_q, early_q;
  logic        out_ready;

  assign wire_ready_o = step_q == VACANT || (step_q == PASS && out_ready);
  assign load_valid_o = step_q == LOAD;
  assign job_valid_o  = step_q == ASK;
  assign cut_valid_o  = job_valid_o && job_ready_i;
  assign busy_o       = step_q != VACANT || slice_valid_o;
  assign job_o = '{
    conn: origin_q.conn, number: origin_q.number, bytes: cut_o.bytes, first: cut_o.first,
    last: cut_o.last, hashed: cut_o.tag.any
  };

  always_ff @(posedge clk_i) begin
    unique case (step_q)
      MEASURE: begin
        automatic item_bytes_t size = in_bytes(slice_q.message.size);
        step_q      <= CUT;
        plain_q     <= size - item_bytes_t'(OverheadBytes);
        tag_at_q    <= size - Tag;
        cut_o.bytes <= size - Header - Tag;
        text_from_q <= slice_q.from > Header ? slice_q.from - Header : '0;
        text_last_q <= slice_q.to > Header ? slice_q.to - Header - 1'b1 : '0;
        // A slice of the trailer alone takes the row before too, since no slice may be empty.
        early_q     <= slice_q.from > Framing ? slice_q.from - Framing : '0;
      end
      CUT: begin
        automatic logic hashed = slice_q.to > tag_at_q;
        automatic item_bytes_t last = hashed ? cut_o.bytes - 1'b1 : text_last_q;
        step_q           <= SPAN;
        cut_o.first      <= hashed ? '0 : row_of(early_q);
        cut_o.first_sent <= row_of(text_from_q);
        cut_o.last       <= row_of(last);
        cut_o.header <= '{
          any: slice_q.from < Header, first: lane_t'(slice_q.from),
          last: lane_t'(slice_q.to < Header ? slice_q.to : Header) - 1'b1
        };
        cut_o.text <= '{
          any: slice_q.from < tag_at_q && slice_q.to > Header, first: lane_t'(text_from_q),
          last: lane_t'(last)
        };
        cut_o.tag <= '{
          any: hashed, first: slice_q.from > tag_at_q ? lane_t'(slice_q.from - tag_at_q) : '0,
          last: lane_t'(slice_q.to + ~tag_at_q)
        };
      end
      SPAN: begin
        automatic logic ends = cut_o.last == row_of(plain_q);
        if (room_i) step_q <= ASK;
        ends_o               <= ends;
        slice_q.alone        <= 1'b0;
        slice_q.sealed       <= 1'b1;
        slice_q.from         <= {cut_o.first, lane_t'(0)};
        slice_q.to           <= ends ? plain_q : {cut_o.last + 1'b1, lane_t'(0)};
        slice_q.message.size <= in_dwords(plain_q);
      end
      ASK:     if (job_ready_i) step_q <= PASS;
      LOAD:    if (load_ready_i) step_q <= VACANT;
      default: if (wire_ready_o) step_q <= VACANT;
    endcase
    if (wire_valid_i && wire_ready_o) begin
      {slice_q, origin_q} <= {wire_i, wire_origin_i};
      step_q <= wire_origin_i.rekeys ? LOAD :
                wire_origin_i.sealed && !wire_i.release_only ? MEASURE : PASS;
    end
    if (rst_i) step_q <= VACANT;
  end

  stream_stage #(.data_t(slice_t)) u_slices (
    .clk_i, .rst_i,
    .in_valid_i(step_q == PASS), .in_ready_o(out_ready), .in_data_i(slice_q),
    .out_valid_o(slice_valid_o), .out_ready_i(slice_ready_i), .out_data_o(slice_o)
  );

`ifndef SYNTHESIS
  message_fits_a_record: assert property (@(posedge clk_i) disable iff (rst_i)
    job_valid_o |-> int'(job_o.bytes) inside {[TrailerBytes + 1 : MaxTextBytes]});
`endif
endmodule

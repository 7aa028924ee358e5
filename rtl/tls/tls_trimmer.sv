// Sends what each cut wants of a record's header, sealed rows and tag, one of them a cycle.
module tls_trimmer
  import bridge_pkg::*;
  import gcm_pkg::*;
  import tls_pkg::*;
(
  input  logic   clk_i,
  input  logic   rst_i,

  input  logic   cut_valid_i,
  output logic   cut_ready_o,
  input  cut_t   cut_i,
  input  logic   row_valid_i,
  output logic   row_ready_o,
  input  beat_t  row_i,
  input  logic   tag_valid_i,
  output logic   tag_ready_o,
  input  block_t tag_i,

  output logic   chunk_valid_o,
  input  logic   chunk_ready_i,  // From a register.
  output chunk_t chunk_o
);
  typedef enum logic [1:0] {
    HEADER,
    TEXT,
    TAG
  } part_e;

  part_e          part_q;
  text_row_t      row_q;
  logic           advance, starts, at_first_q, at_last_q, reached_q;
  record_header_t header;

  assign advance     = !chunk_valid_o || chunk_ready_i;
  assign starts      = part_q == HEADER && advance && cut_valid_i && row_valid_i;
  assign row_ready_o = part_q == TEXT && advance;
  assign tag_ready_o = part_q == TAG && advance;
  assign cut_ready_o = (tag_ready_o && tag_valid_i) ||
      (row_ready_o && row_valid_i && at_last_q && !cut_i.tag.any);
  assign header = '{ApplicationData, LegacyRecordVersion, 16'(cut_i.bytes) + 16'(TagBytes)};

  always_ff @(posedge clk_i) begin
    if (advance) chunk_valid_o <= 1'b0;
    if (starts || (row_ready_o && row_valid_i)) begin
      automatic text_row_t next = starts ? cut_i.first : row_q;
      row_q      <= next + 1'b1;
      at_first_q <= next == cut_i.first_sent;
      at_last_q  <= next == cut_i.last;
      reached_q  <= !starts && (reached_q || at_first_q);
    end
    if (starts) begin
      automatic beat_t data = row_i;
      data[HeaderBytes-1:0] = {<<8{header}};
      part_q        <= TEXT;
      chunk_valid_o <= cut_i.header.any;
      chunk_o       <= chunk_of(data, cut_i.header.first, cut_i.header.last);
    end
    if (row_ready_o && row_valid_i) begin
      if (at_last_q) part_q <= cut_i.tag.any ? TAG : HEADER;
      chunk_valid_o <= cut_i.text.any && (at_first_q || reached_q);
      chunk_o <= chunk_of(row_i, at_first_q ? cut_i.text.first : '0, at_last_q ? cut_i.text.last : '1);
    end
    if (tag_ready_o && tag_valid_i) begin
      automatic beat_t data = row_i;
      data[TagBytes-1:0] = tag_i;
      part_q        <= HEADER;
      chunk_valid_o <= 1'b1;
      chunk_o       <= chunk_of(data, cut_i.tag.first, cut_i.tag.last);
    end
    if (rst_i) {part_q, chunk_valid_o} <= {HEADER, 1'b0};
  end
endmodule

// Encrypts or decrypts rows of TLS 1.3 records with AES-GCM, and computes their tags.
//
// Each job takes its rows on `in` and gives them on `out`, with zeros beyond the text. A hashed
// job also gives a tag, over its input if Decrypts is set and over its output if not. All keep
// their order. A job uses the key that its connection had when the job was accepted.
// Credits reserve room in each queue, so neither AES nor GHASH ever stalls.
module gcm
  import bridge_pkg::*;
  import gcm_pkg::*;
#(
  parameter bit Decrypts = 1'b0
) (
  input  logic   clk_i,
  input  logic   rst_i,
  output logic   idle_o,

  input  logic   load_valid_i,  // Never together with a job.
  output logic   load_ready_o,
  input  conn_t  load_conn_i,
  input  key_t   load_key_i,

  input  logic   job_valid_i,
  output logic   job_ready_o,
  input  job_t   job_i,

  input  logic   in_valid_i,
  output logic   in_ready_o,
  input  beat_t  in_i,

  output logic   out_valid_o,
  input  logic   out_ready_i,
  output beat_t  out_o,

  output logic   tag_valid_o,
  input  logic   tag_ready_i,
  output block_t tag_o
);
  localparam int Jobs = 16;  // That wait for their keystream.
  localparam int HashedJobs = 32;  // From their acceptance until their tags are taken.
  localparam int Rows = 8;
  localparam int RowSteps = BeatBytes / (Lanes * BlockBytes);

  // A job reads its key at once and queues with it, so a load need not wait for earlier jobs.
  /* verilator lint_off UNUSEDSIGNAL */
  job_t                        accepted_q, job_q;
  /* verilator lint_on UNUSEDSIGNAL */
  key_t                        key;
  logic                        accepts, reads_q, has_key_q, job_room, tag_room;
  logic                        cipher_valid, cipher_ready, erased;
  logic [$clog2(Jobs):0]       jobs;
  logic [$clog2(HashedJobs):0] hashed_jobs;

  assign job_ready_o  = job_room && tag_room;
  assign accepts      = job_valid_i && job_ready_o;
  assign load_ready_o = erased && !reads_q;

  always_ff @(posedge clk_i) begin
    if (job_valid_i) accepted_q <= job_i;
    if (reads_q) job_q <= accepted_q;
    reads_q   <= accepts && !rst_i;
    has_key_q <= reads_q && !rst_i;
  end

  state_ram #(.data_t(key_t), .Depth(Connections), .Style("ultra")) u_keys (
    .clk_i,
    .rst_i,
    .ready_o     (erased),
    .write_i     (load_valid_i && load_ready_o),
    .write_addr_i(load_conn_i),
    .write_data_i(load_key_i),
    .read_i      (reads_q),
    .read_addr_i (accepted_q.conn),
    .read_data_o (key)
  );

  fifo_level #(.Depth(Jobs)) u_job_credits (
    .clk_i,
    .rst_i,
    .push_i (accepts),
    .pop_i  (cipher_valid && cipher_ready),
    .level_o(jobs),
    .room_o (job_room)
  );

  fifo_level #(.Depth(HashedJobs)) u_tag_credits (
    .clk_i,
    .rst_i,
    .push_i (accepts && job_i.hashed),
    .pop_i  (tag_valid_o && tag_ready_i),
    .level_o(hashed_jobs),
    .room_o (tag_room)
  );

  function automatic logic [11:0][7:0] nonce_of(logic [11:0][7:0] iv, logic [5:0][7:0] number);
    return iv ^ {number[0], number[1], number[2], number[3], number[4], number[5], 48'b0};
  endfunction

  cipher_t new_cipher, cipher;
  keyed_t  keyed;
  logic    keyed_valid, keyed_ready, keystream_idle;

  assign new_cipher = '{
    aes_256: key.aes_256,
    key: key.key,
    nonce: nonce_of(key.iv, job_q.number),
    bytes: job_q.bytes,
    first: job_q.first,
    last: job_q.last,
    hashed: job_q.hashed
  };

  stream_fifo #(.data_t(cipher_t), .Depth(Jobs), .NeverFull(1'b1)) u_ciphers (
    .clk_i,
    .rst_i,
    .in_valid_i (has_key_q),
    .in_ready_o (),
    .in_data_i  (new_cipher),
    .out_valid_o(cipher_valid),
    .out_ready_i(cipher_ready),
    .out_data_o (cipher),
    .level_o    ()
  );

  gcm_keystream u_keystream (
    .clk_i,
    .rst_i,
    .idle_o     (keystream_idle),
    .job_valid_i(cipher_valid),
    .job_ready_o(cipher_ready),
    .job_i      (cipher),
    .out_valid_o(keyed_valid),
    .out_ready_i(keyed_ready),
    .out_o      (keyed)
  );

  // A row stays on the input until its last step.
  step_t                 step;
  blocks_t               row_q[RowSteps], ciphertext_q;
  beat_t                 row;
  block_t                pad_q;
  exponent_t             exponent_q;
  logic                  steps, row_room, row_valid_q, hashes_q, opens_q;
  logic [$clog2(Rows):0] rows;

  assign step        = keyed.step;
  assign keyed_ready = !step.has_text || (in_valid_i && row_room);
  assign in_ready_o  = keyed_valid && step.ends_row && row_room;
  assign steps       = keyed_valid && keyed_ready;

  // The bits of a lane that hold text.
  function automatic block_t text_mask(int lane);
    if (!step.has_text || step.exponent < exponent_t'(lane + 2)) return '0;
    if (step.exponent > exponent_t'(lane + 2)) return '1;
    return {$bits(block_t){1'b1}} >> {~step.tail, 3'b0};
  endfunction

  // These also load while a step waits, so that their enables do not depend on the input.
  always_ff @(posedge clk_i) begin
    if (keyed_valid) begin
      automatic blocks_t [RowSteps-1:0] parts = in_i;
      automatic blocks_t part = parts[int'(step.block)/Lanes];
      automatic blocks_t mask, result;
      for (int i = 0; i < Lanes; i++) mask[i] = text_mask(i);
      result = (part ^ keyed.keystream) & mask;
      for (int i = 0; i < RowSteps; i++) if (int'(step.block) / Lanes == i) row_q[i] <= result;
      ciphertext_q <= Decrypts ? part & mask : result;
      pad_q        <= keyed.keystream[Lanes-1];
      exponent_q   <= step.exponent;
      opens_q      <= step.opens;
    end
    row_valid_q <= in_valid_i && in_ready_o && !rst_i;
    hashes_q    <= steps && step.hashed && !rst_i;
  end

  for (genvar i = 0; i < RowSteps; i++) begin : g_row
    assign row[i*Lanes*BlockBytes+:Lanes*BlockBytes] = row_q[i];
  end

  fifo_level #(.Depth(Rows)) u_row_credits (
    .clk_i,
    .rst_i,
    .push_i (in_valid_i && in_ready_o),
    .pop_i  (out_valid_o && out_ready_i),
    .level_o(rows),
    .room_o (row_room)
  );

  stream_fifo #(.data_t(beat_t), .Depth(Rows), .NeverFull(1'b1)) u_rows (
    .clk_i,
    .rst_i,
    .in_valid_i(row_valid_q),
    .in_ready_o(),
    .in_data_i (row),
    .out_valid_o,
    .out_ready_i,
    .out_data_o(out_o),
    .level_o   ()
  );

  hash_t  hash;
  block_t tag;
  logic   hash_valid, tag_valid;

  stream_fifo #(.data_t(hash_t), .Depth(HashedJobs), .NeverFull(1'b1)) u_hashes (
    .clk_i,
    .rst_i,
    .in_valid_i (has_key_q && job_q.hashed),
    .in_ready_o (),
    .in_data_i  ({key.powers, job_q.bytes}),
    .out_valid_o(hash_valid),
    .out_ready_i(hashes_q && opens_q),
    .out_data_o (hash),
    .level_o    ()
  );

  gcm_hash u_hash (
    .clk_i,
    .rst_i,
    .step_valid_i   (hashes_q),
    .step_exponent_i(exponent_q),
    .step_text_i    (ciphertext_q),
    .step_opens_i   (opens_q),
    .job_i          (hash),
    .pad_i          (pad_q),
    .tag_valid_o    (tag_valid),
    .tag_o          (tag)
  );

  stream_fifo #(.data_t(block_t), .Depth(HashedJobs), .NeverFull(1'b1)) u_tags (
    .clk_i,
    .rst_i,
    .in_valid_i (tag_valid),
    .in_ready_o (),
    .in_data_i  (tag),
    .out_valid_o(tag_valid_o),
    .out_ready_i(tag_ready_i),
    .out_data_o (tag_o),
    .level_o    ()
  );

  assign idle_o = erased && jobs == '0 && hashed_jobs == '0 && keystream_idle && rows == '0;

`ifndef SYNTHESIS
  no_load_with_a_job: assert property (@(posedge clk_i) disable iff (rst_i)
    !(load_valid_i && job_valid_i));
  job_has_text: assert property (@(posedge clk_i) disable iff (rst_i)
    job_valid_i |-> job_i.bytes != '0 && job_i.first <= job_i.last);
  hashed_job_is_whole: assert property (@(posedge clk_i) disable iff (rst_i)
    job_valid_i && job_i.hashed |->
      job_i.first == '0 && job_i.last == text_row_t'((job_i.bytes - 1'b1) >> $clog2(BeatBytes)));
  powers_come_before_the_text: assert property (@(posedge clk_i) disable iff (rst_i)
    hashes_q && opens_q |-> hash_valid);
`endif
endmodule

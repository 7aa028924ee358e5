// Finds a flow's connection in a four-way hash table that the daemon fills (see net_regs.rdl).
// A lookup is answered LookupLatency cycles later. Commands use the cycles between lookups.
module net_lookup
  import bridge_pkg::*;
  import net_pkg::*;
(
  input  logic            clk_i,
  input  logic            rst_i,
  output logic            ready_o,

  input  logic            valid_i,
  input  flow_key_t       key_i,
  output logic            hit_o,
  output conn_t           conn_o,

  input  logic            command_valid_i,  // A pulse; the command holds until it is done.
  input  lookup_command_t command_i,
  output logic            command_done_o,
  output logic            slot_valid_o,
  output conn_t           slot_conn_o
);
  localparam int KeyBytes = 40;
  localparam logic [31:0] Polynomials[2] = '{32'h82F63B78, 32'hEDB88320};

  typedef struct packed {
    logic     valid;
    conn_t    conn;
    flow_key_t key;
  } slot_t;

  /* verilator lint_off UNUSEDSIGNAL */
  logic [1:0][31:0]       inverted_hashes;
  logic [3:0][15:0]       hash_words;
  /* verilator lint_on UNUSEDSIGNAL */
  logic [3:1]             valid_q, loading_q;
  flow_key_t              key_q[3:1];
  lookup_index_t          index_q[LookupBanks], write_index_q;
  slot_t                  stored[LookupBanks], slots_q[LookupBanks];
  logic [LookupBanks-1:0] write_q;
  logic                   waits_q, acts, load, fills_q;

  for (genvar i = 0; i < 2; i++) begin : g_hash
    crc_step #(.Bytes(KeyBytes), .Polynomial(Polynomials[i])) u_crc (
      .enable_i(valid_i),
      .data_i  ((8 * KeyBytes)'(key_i) ^ (8 * KeyBytes)'(32'hFFFF_FFFF)),
      .crc_o   (inverted_hashes[i])
    );
  end

  assign hash_words = ~inverted_hashes;
  assign acts       = waits_q && ready_o && !valid_i;
  assign load       = acts && command_i.op == LOOKUP_LOAD;

  for (genvar bank = 0; bank < LookupBanks; bank++) begin : g_bank
    ram #(.data_t(slot_t), .Depth(2 ** $bits(lookup_index_t))) u_slots (
      .clk_i,
      .write_i     (write_q[bank]),
      .write_addr_i(write_index_q),
      .write_data_i('{valid: fills_q, conn: command_i.conn, key: command_i.key}),
      .read_i      (valid_q[1] || loading_q[1]),
      .read_addr_i (index_q[bank]),
      .read_data_o (stored[bank])
    );
  end

  always_ff @(posedge clk_i) begin
    valid_q        <= {valid_q[2:1], valid_i};
    loading_q      <= {loading_q[2:1], load};
    waits_q        <= command_valid_i || (waits_q && !acts);
    command_done_o <= (acts && !load) || loading_q[3];

    // After reset, every slot is emptied.
    if (ready_o) begin
      write_q       <= LookupBanks'(acts && !load) << command_i.bank;
      write_index_q <= command_i.index;
      fills_q       <= command_i.op == LOOKUP_INSERT;
    end else begin
      write_index_q <= write_index_q + lookup_index_t'(write_index_q != '1);
      ready_o       <= write_index_q == '1;
    end

    if (valid_i || load) begin
      key_q[1] <= key_i;
      for (int i = 0; i < LookupBanks; i++) begin
        index_q[i] <= valid_i ? lookup_index_t'(hash_words[i]) : command_i.index;
      end
    end
    if (valid_q[1]) key_q[2] <= key_q[1];
    if (valid_q[2] || loading_q[2]) begin
      key_q[3] <= key_q[2];
      slots_q  <= stored;
    end
    if (valid_q[3]) begin
      // An entry that is being moved matches twice, with the same connection.
      automatic logic  hit = 1'b0;
      automatic conn_t conn = '0;
      for (int i = 0; i < LookupBanks; i++) begin
        if (slots_q[i].valid && slots_q[i].key == key_q[3]) begin
          hit = 1'b1;
          conn |= slots_q[i].conn;
        end
      end
      hit_o  <= hit;
      conn_o <= conn;
    end
    if (loading_q[3]) begin
      slot_valid_o <= slots_q[command_i.bank].valid;
      slot_conn_o  <= slots_q[command_i.bank].conn;
    end

    if (rst_i) begin
      valid_q      <= '0;
      loading_q    <= '0;
      slot_valid_o <= 1'b0;
      write_q      <= '1;
      {waits_q, ready_o, write_index_q, fills_q} <= '0;
    end
  end
endmodule

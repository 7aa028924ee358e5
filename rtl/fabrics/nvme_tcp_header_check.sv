// Judges a host's common header, in one cycle. The controller offers CPDA 0, so data must follow
// the header and its digest at once. Of several wrong fields, the first is named.
module nvme_tcp_header_check
  import bridge_pkg::*;
  import fabric_pkg::*;
  import framing_pkg::*;
  import nvme_tcp_pkg::*;
(
  input  logic            clk_i,

  input  logic            valid_i,
  /* verilator lint_off UNUSEDSIGNAL */
  input  common_header_t  header_i,
  input  options_t        options_i,
  /* verilator lint_on UNUSEDSIGNAL */

  output verdict_t        verdict_o,
  output lane_count_t     quote_bytes_o,  // To be kept after the common header, if that is fatal.
  output transfer_bytes_t data_bytes_o,
  output logic            has_data_o,
  output logic            needs_slot_o,
  output slot_kind_e      slot_kind_o
);
  // Constants only, so that each use is a multiplexer and not an adder.
  function automatic logic [31:0] pdu_bytes(logic is_command, int digests, int data_bytes);
    int long_bytes = CommonBytes + SqeBytes + data_bytes;
    int short_bytes = ShortHeaderBytes + data_bytes;
    unique case (digests)
      0:       return is_command ? long_bytes : short_bytes;
      1:       return is_command ? long_bytes + DigestBytes : short_bytes + DigestBytes;
      default: return is_command ? long_bytes + 2 * DigestBytes : short_bytes + 2 * DigestBytes;
    endcase
  endfunction

  // The rest of the header, or of an H2CTermReq, as far as its length is believable and a row holds
  // it. quoted_bytes in the driver's wire/nvme_tcp.py must agree.
  function automatic lane_count_t quote_bytes();
    logic       is_term = header_i.pdu_type == PduH2cTermReq;
    logic       is_long = header_i.plen[31:8] != '0;
    logic [7:0] plen = header_i.plen[7:0], bytes = is_term ? plen : header_i.hlen;
    logic believable = is_term
        ? !is_long && int'(plen) inside {[ShortHeaderBytes : MaxTermReqBytes]}
        : int'(header_i.hlen) > CommonBytes && (is_long || header_i.hlen <= plen) ||
          {header_i.pdu_type, header_i.hlen} inside {
            {PduCapsuleCmd, 8'(CapsuleHeaderBytes)}, {PduH2cData, 8'(ShortHeaderBytes)},
            {PduIcReq, 8'(IcReqBytes)}
          };
    if (!believable) return '0;
    return lane_count_t'(int'(bytes) >= CapsuleHeaderBytes ? SqeBytes : int'(bytes) - CommonBytes);
  endfunction

  always_ff @(posedge clk_i) begin
    if (valid_i) begin
      automatic logic is_command = header_i.pdu_type == PduCapsuleCmd;
      // Tells the two valid types apart by one bit; any other type is fatal whatever its length.
      automatic logic is_long = (header_i.pdu_type & (PduCapsuleCmd ^ PduH2cData)) == '0;
      automatic int digests = int'(options_i.hdgst) + int'(options_i.ddgst);
      automatic logic [31:0] header_bytes = pdu_bytes(is_long, int'(options_i.hdgst), 0);
      automatic logic [31:0] overhead = pdu_bytes(is_long, digests, 0);
      automatic logic [31:0] limit = !is_long ? pdu_bytes(1'b0, digests, MaxTransferBytes) :
          options_i.io ? pdu_bytes(1'b1, digests, PageBytes)
                       : pdu_bytes(1'b1, digests, 2 * PageBytes);
      automatic logic has_data = header_i.plen != header_bytes || !is_long;
      automatic logic runs_on = header_i.plen > header_bytes;

      quote_bytes_o <= quote_bytes();

      data_bytes_o <= has_data ? transfer_bytes_t'(header_i.plen - overhead) : '0;
      has_data_o   <= has_data;
      needs_slot_o <= has_data && is_command;
      slot_kind_o  <= options_i.io ? SLOT_IO : SLOT_ADMIN;

      if (header_i.pdu_type == PduH2cTermReq) begin
        verdict_o <= '{1'b1, FES_NONE, FEI_PDU_TYPE};
      end else if (header_i.pdu_type == PduIcReq) begin
        verdict_o <= '{1'b1, FES_SEQUENCE_ERROR, FEI_PDU_TYPE};
      end else if (!is_command && header_i.pdu_type != PduH2cData) begin
        verdict_o <= '{1'b1, FES_INVALID_FIELD, FEI_PDU_TYPE};
      end else if (header_i.flags.hdgstf != options_i.hdgst ||
                   (runs_on && header_i.flags.ddgstf != options_i.ddgst)) begin
        verdict_o <= '{1'b1, FES_INVALID_FIELD, FEI_FLAGS};
      end else if (32'(header_i.hlen) != pdu_bytes(is_long, 0, 0)) begin
        verdict_o <= '{1'b1, FES_INVALID_FIELD, FEI_HLEN};
      end else if (!has_data) begin
        verdict_o <= '{1'b0, FES_NONE, FEI_PDU_TYPE};
      end else if (runs_on && 32'(header_i.pdo) != header_bytes) begin
        verdict_o <= '{1'b1, FES_INVALID_FIELD, FEI_PDO};
      end else if (header_i.plen <= overhead || header_i.plen[1:0] != '0) begin
        verdict_o <= '{1'b1, FES_INVALID_FIELD, FEI_PLEN};
      end else if (header_i.plen > limit) begin
        verdict_o <= '{1'b1, FES_DATA_LIMIT, FEI_PDU_TYPE};
      end else begin
        verdict_o <= '{1'b0, FES_NONE, FEI_PDU_TYPE};
      end
    end
  end
endmodule

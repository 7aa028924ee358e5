# How the FPGA loads itself. It uses only the first of the board's two flash chips, at x4, so that
# the same .bit file serves for JTAG and for the flash; x8 would need it split between the chips.
set_property CONFIG_VOLTAGE                    1.8    [current_design]
set_property CONFIG_MODE                       SPIx4  [current_design]
set_property BITSTREAM.CONFIG.SPI_BUSWIDTH     4      [current_design]
set_property BITSTREAM.CONFIG.SPI_32BIT_ADDR   YES    [current_design]
set_property BITSTREAM.CONFIG.SPI_FALL_EDGE    YES    [current_design]
set_property BITSTREAM.CONFIG.EXTMASTERCCLK_EN DIV-1  [current_design]
set_property BITSTREAM.CONFIG.OVERTEMPSHUTDOWN ENABLE [current_design]
set_property BITSTREAM.GENERAL.COMPRESS        TRUE   [current_design]

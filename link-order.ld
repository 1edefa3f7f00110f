/* Linux maps code in blocks of 64 KiB, so a process that runs a few scattered functions maps
   most of the binary. Setting apart what an idle `wrap` or `serve` never runs keeps them small. */
SECTIONS {
  .text.remote : {
    *(.text.*rustls* .text.*webpki* .text.*aws_lc* .text.*oauth2* .text.*rmcp*auth* .text.*reqwest* .text.*hyper* .text.*4http* .text.*idna* .text.*icu_*)
    *libaws_lc_sys*(.text .text.*)
  }
  .text.rare : {
    *(.text.*regex* .text.*aho_corasick* .text.*tiktoken* .text.*yaml* .text.*json5*)
    *(.text.*comfy_table* .text.*indicatif* .text.*dialoguer* .text.*7console* .text.*clap_complete* .text.*clap_mangen*)
    *(.text.*backtrace* .text.*gimli* .text.*addr2line* .text.*rustc_demangle*)
  }
  .text.serve : {
    *(.text.*rmcp* .text.*jsonc_parser* .text.*walkdir* .text.*slice4sort*)
    *(.text.*mcp_triage*plan* .text.*mcp_triage*opencode* .text.*mcp_triage*document* .text.*mcp_triage*install*)
    *(.text.*mcp_triage*route* .text.*mcp_triage*report* .text.*mcp_triage*workspace* .text.*mcp_triage*apply*)
  }
} INSERT AFTER .text;

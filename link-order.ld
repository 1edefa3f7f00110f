/* Linux maps code in blocks of 64 KiB, so a process that runs a few scattered functions maps
   most of the binary. Setting apart what an idle `wrap` or `serve` never runs keeps them small.
   A function goes where it first matches. In its name, each part follows its length: `4http`. */
SECTIONS {
  .text.remote : {
    *(.text.*rustls* .text.*webpki* .text.*aws_lc* .text.*oauth2* .text.*rmcp*auth* .text.*reqwest* .text.*hyper* .text.*4http* .text.*idna* .text.*icu_*)
    *(.text.*upstream*auth* .text.*serde_path_to_error* .text.*3url* .text.*url..* .text.*chrono* .text.*x509* .text.*asn1* .text.*3nom* .text.*nom..* .text.*der_parser* .text.*rand_chacha* .text.*miniz* .text.*compression* .text.*tower* .text.*streamable* .text.*legacy_sse*)
    *libaws_lc_sys*(.text .text.*)
  }
  .text.rare : {
    *(.text.*regex* .text.*aho_corasick* .text.*tiktoken* .text.*5json5* .text.*json5..* .text.*lexical*)
    *(.text.*comfy_table* .text.*indicatif* .text.*dialoguer* .text.*7console* .text.*clap_complete* .text.*clap_mangen*)
    *(.text.*12backtrace_rs* .text.*5gimli4read* .text.*rustc_demangle* .text.*tracing_subscriber*)
    *(.text.*core..fmt..Debug* .text.*3fmt5Debug* .text.*7emitter* .text.*6format2v2* .text.*format..v2* .text.*4plan8withdraw* .text.*clap_builder5error*)
    *(.text.*3cli7arrange* .text.*3cli6advise* .text.*3cli5login* .text.*3cli6remove* .text.*3cli6search* .text.*3cli5route* .text.*command..Command*Clone*)
    *(.text.*3cli6enable* .text.*3cli7measure* .text.*3cli4list* .text.*3cli6status* .text.*3cli8progress* .text.*3cli11plan_report*)
    *(.text.*clap_builder6output* .text.*slice4sort*quicksort* .text.*slice4sort*drift* .text.*slice4sort*median* .text.*slice4sort*stable*)
  }
  .text.calls : {
    *(.text.*mcp_triage*5route* .text.*mcp_triage*6report* .text.*rust_stemmers* .text.*3mcp6tokens* .text.*3mcp10parameters* .text.*3mcp9tool_text* .text.*4lite*)
    *(.text.*5serve5proxy* .text.*5serve6plugin* .text.*5serve6router* .text.*10connection9stateless* .text.*futures_util* .text.*process_wrap*)
    *(.text.*8upstream9transport* .text.*8upstream7session* .text.*8upstream5inbox* .text.*8upstream7listing* .text.*8upstream8protocol*)
    *(.text.*serve..plugin* .text.*11proxy_tools* .text.*3mcp6fields*)
  }
  .text.serve : {
    *(.text.*yaml*)
    *(.text.*rmcp* .text.*jsonc_parser* .text.*walkdir* .text.*slice4sort*)
    *(.text.*mcp_triage*plan* .text.*mcp_triage*opencode* .text.*mcp_triage*document* .text.*mcp_triage*install*)
    *(.text.*mcp_triage*workspace* .text.*mcp_triage*apply*)
  }
} INSERT AFTER .text;

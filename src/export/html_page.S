// Embeds the HTML page, all but its data, as a string. The build defines PAGE_START as its path.
    .section .rodata
    .globl html_page_start
html_page_start:
    .incbin PAGE_START
    .byte 0
    .section .note.GNU-stack, "", @progbits

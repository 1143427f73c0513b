// The C side of main.go.
#pragma once

long cpu_ms(void);
void c_outer(void);
void c_inner(void);
void c_bounce(void);
void c_start_thread(void);

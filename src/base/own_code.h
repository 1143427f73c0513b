// The memory that this program's code and its libraries take.
#pragma once

/**
 * Gives back the pages of their code and constants. Those in use return from the page cache; most
 * were read only to load a library and to set it up.
 */
void own_code_rest(void);

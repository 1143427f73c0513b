// A small program to try Cairn on: it makes up a text, then finds the most frequent word twice,
// once by sorting and once with a hash table. `make demo` shows where the time goes.
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NOINLINE __attribute__((noinline))

enum { WORDS = 2000000, VOCABULARY = 60000, WORD_SIZE = 12 };

static char text[WORDS][WORD_SIZE];

NOINLINE static void make_text(void)
{
    for (int i = 0; i < WORDS; i++) {
        long rank = random() % (1 + random() % VOCABULARY);
        snprintf(text[i], WORD_SIZE, "w%lx", rank);
    }
}

NOINLINE static long count_with_table(void)
{
    static long counts[VOCABULARY];
    long distinct = 0, most = 0;
    if (!hcreate(2 * VOCABULARY))
        return 0;
    for (int i = 0; i < WORDS; i++) {
        long *count = hsearch((ENTRY){ text[i], &counts[distinct] }, ENTER)->data;
        distinct += ++*count == 1;
        most = *count > most ? *count : most;
    }
    hdestroy();
    return most;
}

static int compare_words(const void *a, const void *b)
{
    return strcmp(a, b);
}

NOINLINE static long count_by_sorting(void)
{
    qsort(text, WORDS, WORD_SIZE, compare_words);
    long run = 0, most = 0;
    for (int i = 0; i < WORDS; i++) {
        run = i > 0 && !strcmp(text[i], text[i - 1]) ? run + 1 : 1;
        most = run > most ? run : most;
    }
    return most;
}

int main(void)
{
    make_text();
    long by_table = count_with_table(), by_sorting = count_by_sorting();
    printf("The most frequent word occurs %ld times.\n", by_table);
    return by_table == by_sorting ? EXIT_SUCCESS : EXIT_FAILURE;
}

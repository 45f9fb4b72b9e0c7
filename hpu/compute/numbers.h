/* Clear integers for trials: drawing those that show faults, and moving them in and out of ports.
 */
#pragma once

#include "hpu/compute/executor.h"

#define HPU_NUMBER_BITS 128
#define HPU_NUMBER_DIGITS (HPU_NUMBER_BITS / HPU_DIGIT_BITS)

__extension__ typedef unsigned __int128 hpu_number;

/* The largest of that many bits, from 0 to 128. */
static inline hpu_number hpu_number_mask(unsigned bits)
{
    return bits >= HPU_NUMBER_BITS ? ~(hpu_number)0 : ((hpu_number)1 << bits) - 1;
}

/* Uniform numbers cannot tell > from >=, and never carry far. So there are many kinds: equal to
 * `other`, or to its complement, but for a bit or a digit; short; with a run at either end. As
 * `turn` counts up it takes each kind at each bit, in HPU_NUMBER_KINDS * bits turns. */
#define HPU_NUMBER_KINDS 16
hpu_number hpu_number_draw(uint64_t *random, uint64_t turn, unsigned bits, hpu_number other);

/* `ports` are the digits of one operand, the lowest first, and there is a number for each trial. */
void hpu_numbers_put(struct hpu_port *ports, size_t digits, const hpu_number numbers[HPU_TRIALS]);
/* Whether they hold those numbers' digits, in each trial where `counted` is not 0. */
bool hpu_numbers_match(const struct hpu_port *ports, size_t digits,
                       const hpu_number numbers[HPU_TRIALS], const struct hpu_digit *counted);
/* Returns whether each digit is from 0 to 3. */
bool hpu_number_get(const struct hpu_port *ports, size_t digits, unsigned trial,
                    hpu_number *number);

/* Decimal, or hexadecimal after 0x. */
int hpu_number_parse(const char *text, hpu_number *number, struct hpu_error *err);

/* Decimal. It returns a pointer into `out`. */
#define HPU_NUMBER_TEXT_SIZE 40
const char *hpu_number_text(hpu_number number, char out[HPU_NUMBER_TEXT_SIZE]);

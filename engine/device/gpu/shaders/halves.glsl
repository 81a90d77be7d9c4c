// A row of halves has its values as float16, and zeros up to a multiple of HALF_STEP. Four words follow, of which the
// first is the float32 that the values are to be multiplied by. So every row starts at a multiple of four words.

const uint HALF_STEP = 32;

// scaleWord is the place of that factor in a row of so many values.
uint scaleWord(uint values) {
    return (values + HALF_STEP - 1) / HALF_STEP * (HALF_STEP / 2);
}

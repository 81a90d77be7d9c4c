// What the two product shaders share with multiply.go. A workgroup multiplies a tile of up to TILE rows of inputs by
// up to TILE rows of one matrix. x counts the blocks of that matrix's rows, and y the tiles. Binding 1 has the inputs,
// and binding 2 a band of each matrix, end to end. It needs common.glsl and activation.glsl.

const uint TILE = 64;

layout(binding = 0) buffer Outputs { float outputs[]; };
// For each tile: its first row of the outputs, its number of rows, and its matrix.
layout(binding = 3) readonly buffer Tiles { uint tiles[]; };
// For each row of the outputs: its row of the inputs × slots + a slot.
layout(binding = 4) readonly buffer Choices { uint choices[]; };
layout(binding = 5) readonly buffer Factors { float factors[]; }; // [rows of the inputs, slots]
layout(binding = 6) readonly buffer Biases { float biases[]; };   // [matrices, width]

layout(push_constant) uniform Push {
    View outputs, inputs, weights, tiles, choices, factors, biases;
    uint depth; // values in a row of the inputs
    uint width; // rows in a band
    uint slots; // 0 if there are no choices, and each row of the inputs makes the same row of the outputs
    bool hasFactors, hasBiases;
    float scale, cap; // as for a head's logits
    bool activates;   // the outputs hold gates, and the products are the values beside them
    uint activation;
    float gateBound, valueBound, sharpness;
} push;

struct Tile {
    uint firstRow, rows;       // of the outputs
    uint firstColumn, columns; // likewise
    uint matrix;
};

Tile ownTile() {
    uint entry = at(push.tiles, gl_WorkGroupID.y, 0), firstColumn = gl_WorkGroupID.x * TILE;
    return Tile(tiles[entry], tiles[entry + 1], firstColumn, min(TILE, push.width - firstColumn), tiles[entry + 2]);
}

// The offsets in their bindings of the tile's rows of inputs, and then of its rows of weights. Beyond the tile's edges
// the last row is repeated, and its products are dropped.
shared uint rowStarts[2 * TILE];

// findRows must be followed by a barrier.
void findRows(Tile tile, uint invocations) {
    for (uint index = gl_LocalInvocationIndex; index < TILE; index += invocations) {
        uint row = tile.firstRow + min(index, tile.rows - 1);
        if (push.slots != 0) {
            row = choices[at(push.choices, row, 0)] / push.slots;
        }
        rowStarts[index] = at(push.inputs, row, 0);
        uint weightRow = tile.matrix * push.width + tile.firstColumn + min(index, tile.columns - 1);
        rowStarts[TILE + index] = at(push.weights, weightRow, 0);
    }
}

// finish stores the product for a row and a column within the tile.
void finish(Tile tile, uint row, uint column, float product) {
    row += tile.firstRow;
    column += tile.firstColumn;
    precise float value = product * push.scale;
    if (push.hasFactors) {
        uint choice = choices[at(push.choices, row, 0)];
        value *= factors[at(push.factors, choice / push.slots, choice % push.slots)];
    }
    if (push.hasBiases) {
        value += biases[at(push.biases, tile.matrix, column)];
    }
    uint place = at(push.outputs, row, column);
    float result = value;
    if (push.activates) {
        vec3 parameters = vec3(push.gateBound, push.valueBound, push.sharpness);
        result = activate(push.activation, outputs[place], value, parameters);
    } else if (push.cap != 0 && isFinite(value)) {
        result = push.cap * preciseTanh(value / push.cap);
    }
    outputs[place] = result;
}

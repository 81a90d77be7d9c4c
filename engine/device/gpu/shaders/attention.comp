#version 460
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
#include "common.glsl"
#include "faults.glsl"

// Causal attention with an online softmax (Dao et al., "FlashAttention").
//
// The queries of one segment and one key-value head are numbered token by token, and within a token by head. A
// workgroup takes a tile of them through the keys, a block at a time. It writes only once it has read its queries for
// the last time, and nobody else reads those, so the output may be the queries.
//
// A team of LANES invocations has four queries, which are the components of its vec4s. Each lane has four of a block's
// keys, and four columns of each slice of the values.

layout(local_size_x = 128) in;

const uint QUERIES = 32, KEYS = 64; // of a tile, and of a block
const uint LANES = 16, TEAMS = QUERIES / 4;
const uint KEY_QUADS = 8;                     // vec4s of each query and key that are in shared memory at a time
const uint SLICE = 4 * LANES, MOST_SLICES = 4; // likewise the columns of the values, and how many such a head may have
const uint PITCH = 9;                         // of rows of 8 vec4s, which keeps them out of each other's banks

layout(binding = 0) writeonly buffer Outputs { float outputs[]; };
layout(binding = 1) readonly buffer Queries { float queries[]; };
layout(binding = 2) readonly buffer Keys { float keys[]; };
layout(binding = 3) readonly buffer SharedKeys { float sharedKeys[]; };
layout(binding = 4) readonly buffer Values { float values[]; };
layout(binding = 5) readonly buffer Sinks { float sinks[]; };
layout(binding = 6) readonly buffer Visible { uint visible[]; };
// For each tile: its segment's first row and length, and its first query.
layout(binding = 7) readonly buffer Tiles { uint tiles[]; };

layout(push_constant) uniform Push {
    View outputs, queries, keys, sharedKeys, values, sinks, visible, tiles;
    uint firstPiece, pieces; // a piece is one tile for one key-value head
    uint keyValueHeads, group;
    uint keySize, ownKeySize, valueSize;
    uint window, chunk;
    uint hasSinks, hasVisible, visibleWordsByHead;
    float scale;
} push;

shared vec4 stagedQueries[QUERIES * PITCH]; // [query][quad]
shared vec4 staged[KEYS * LANES];           // keys as [key][quad], and then values as [key][lane]
shared vec4 weights[KEYS * PITCH];          // [key][team]
shared vec4 partials[TEAMS * LANES];

const float UNSEEN = -1e38; // a score that gets no weight
const float FAULTY = -1;    // in place of a sum of weights

uint startRow, firstQuery, endQuery, endPosition, keyValueHead;

uint firstSeen(uint position) {
    if (push.window > 0) {
        return position + 1 - min(push.window, position + 1);
    }
    return push.chunk > 0 ? position - position % push.chunk : 0;
}

// sees reports whether the query at one position gives weight to the key at another.
bool sees(uint position, uint key) {
    if (position >= endPosition || key > position || key < firstSeen(position)) {
        return false;
    } else if (push.hasVisible == 0) {
        return true;
    }
    uint word = visible[at(push.visible, startRow + position, keyValueHead * push.visibleWordsByHead + key / 32)];
    return (word >> key % 32 & 1) != 0;
}

uint headOf(uint query) {
    return keyValueHead * push.group + query % push.group;
}

// These three give 0 beyond the tile's rows and the head's columns.

float queryAt(uint query, uint column) {
    if (query >= endQuery || column >= push.keySize) {
        return 0;
    }
    return queries[at(push.queries, startRow + query / push.group, headOf(query) * push.keySize + column)];
}

float keyAt(uint position, uint column) {
    if (position >= endPosition || column >= push.keySize) {
        return 0;
    } else if (column >= push.ownKeySize) {
        return sharedKeys[at(push.sharedKeys, startRow + position, column - push.ownKeySize)];
    }
    return keys[at(push.keys, startRow + position, keyValueHead * push.ownKeySize + column)];
}

float valueAt(uint position, uint column) {
    if (position >= endPosition || column >= push.valueSize) {
        return 0;
    }
    return values[at(push.values, startRow + position, keyValueHead * push.valueSize + column)];
}

#define QUAD(read, row, first) vec4(read(row, first), read(row, first + 1), read(row, first + 2), read(row, first + 3))

// multiplyKeys returns a column of four queries' products for each key firstKey + lane + LANES × column.
mat4 multiplyKeys(uint firstKey, uint team, uint lane) {
    mat4 products = mat4(0);
    for (uint start = 0; start < push.keySize; start += 4 * KEY_QUADS) {
        uint quad = gl_LocalInvocationIndex % KEY_QUADS, column = start + 4 * quad;
        barrier(); // what was staged has been used
        for (uint row = gl_LocalInvocationIndex / KEY_QUADS; row < KEYS; row += gl_WorkGroupSize.x / KEY_QUADS) {
            staged[row * PITCH + quad] = QUAD(keyAt, firstKey + row, column);
            if (row < QUERIES) {
                stagedQueries[row * PITCH + quad] = QUAD(queryAt, firstQuery + row, column);
            }
        }
        barrier();
        for (quad = 0; quad < min(KEY_QUADS, (push.keySize - start + 3) / 4); quad++) {
            mat4 own, others;
            [[unroll]] for (uint index = 0; index < 4; index++) {
                own[index] = stagedQueries[(4 * team + index) * PITCH + quad];
                others[index] = staged[(lane + LANES * index) * PITCH + quad];
            }
            own = transpose(own);
            [[unroll]] for (uint index = 0; index < 4; index++) {
                [[unroll]] for (uint part = 0; part < 4; part++) {
                    products[index] += own[part] * others[index][part];
                }
            }
        }
    }
    return products;
}

// addValues adds a slice of a block's weighted values to sums, which has a column for each query.
void addValues(inout mat4 sums, uint firstKey, uint slice, uint team, uint lane) {
    uint count = min(KEYS, endPosition - firstKey), column = slice * SLICE + 4 * lane;
    barrier(); // what was staged has been used
    for (uint row = team; row < count; row += TEAMS) {
        staged[row * LANES + lane] = QUAD(valueAt, firstKey + row, column);
    }
    barrier(); // for the weights too
    for (uint row = 0; row < count; row++) {
        sums += outerProduct(staged[row * LANES + lane], weights[row * PITCH + team]);
    }
}

void main() {
    if (groupIndex() >= push.pieces) {
        return;
    }
    uint piece = push.firstPiece + groupIndex(), tile = at(push.tiles, piece / push.keyValueHeads, 0);
    uint team = gl_LocalInvocationIndex / LANES, lane = gl_LocalInvocationIndex % LANES;
    keyValueHead = piece % push.keyValueHeads;
    startRow = tiles[tile];
    firstQuery = tiles[tile + 2];
    endQuery = min(firstQuery + QUERIES, tiles[tile + 1] * push.group);
    endPosition = (endQuery - 1) / push.group + 1;
    uvec4 ownQueries = firstQuery + 4 * team + uvec4(0, 1, 2, 3), positions = ownQueries / push.group;

    vec4 top = vec4(UNSEEN), total = vec4(0); // the team's largest scores, and this lane's weights relative to them
    bvec4 faulty = bvec4(false);
    mat4 sums[MOST_SLICES] = {mat4(0), mat4(0), mat4(0), mat4(0)};
    for (uint firstKey = firstSeen(firstQuery / push.group); firstKey < endPosition; firstKey += KEYS) {
        mat4 scores = multiplyKeys(firstKey, team, lane) * push.scale;
        vec4 newTop = top;
        [[unroll]] for (uint key = 0; key < 4; key++) {
            [[unroll]] for (uint query = 0; query < 4; query++) {
                bool seen = sees(positions[query], firstKey + lane + LANES * key), sound = isFinite(scores[key][query]);
                faulty[query] = faulty[query] || seen && !sound;
                scores[key][query] = seen && sound ? scores[key][query] : UNSEEN;
            }
            newTop = max(newTop, scores[key]);
        }
        // The barriers of multiplyKeys lie between the last block's reading of partials and weights, and this writing.
        partials[gl_LocalInvocationIndex] = newTop;
        barrier();
        for (uint other = 0; other < LANES; other++) {
            newTop = max(newTop, partials[team * LANES + other]);
        }
        vec4 fading = exp(top - newTop);
        top = newTop;
        total *= fading;
        [[unroll]] for (uint key = 0; key < 4; key++) {
            vec4 weight = mix(vec4(0), exp(scores[key] - top), greaterThan(scores[key], vec4(UNSEEN)));
            weights[(lane + LANES * key) * PITCH + team] = weight;
            total += weight;
        }
        [[unroll]] for (uint slice = 0; slice < MOST_SLICES; slice++) {
            if (slice * SLICE < push.valueSize) {
                sums[slice] = matrixCompMult(sums[slice], outerProduct(vec4(1), fading));
                addValues(sums[slice], firstKey, slice, team, lane);
            }
        }
    }

    partials[gl_LocalInvocationIndex] = mix(total, vec4(FAULTY), faulty); // after the barriers of addValues
    barrier();
    vec4 least = vec4(0);
    total = vec4(0);
    for (uint other = 0; other < LANES; other++) {
        total += partials[team * LANES + other];
        least = min(least, partials[team * LANES + other]);
    }
    [[unroll]] for (uint query = 0; query < 4; query++) {
        if (ownQueries[query] >= endQuery) {
            continue;
        }
        uint head = headOf(ownQueries[query]);
        bool sound = least[query] != FAULTY && total[query] > 0; // an indexer that meets a NaN chooses nothing
        if (push.hasSinks != 0) {
            float sink = sinks[push.sinks.start + head];
            sound = sound && isFinite(sink);
            total[query] += exp(min(sink - top[query], 80.0));
        }
        uint place = at(push.outputs, startRow + positions[query], head * push.valueSize);
        [[unroll]] for (uint slice = 0; slice < MOST_SLICES; slice++) {
            vec4 means = sums[slice][query] / total[query];
            uint first = slice * SLICE + 4 * lane;
            for (uint column = first; column < min(first + 4, push.valueSize); column++) {
                outputs[place + column] = sound ? means[column - first] : spoilt(means[column - first]);
            }
        }
    }
}

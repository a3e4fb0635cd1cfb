module example.com/plugin-name

go 1.24

require sandgate v0.0.0

// `sandgate plugin build` puts the SDK there.
replace sandgate => ./.sandgate/sdk

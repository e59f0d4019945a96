-- Sets Neovim up as docs/editor.md says, and edits a copy of a shipped machine with it.

local function await(what, holds)
  assert(vim.wait(30000, holds, 20), what .. ': timed out')
  print('ok: ' .. what .. '\n')
end

local function press(keys)
  vim.api.nvim_feedkeys(vim.keycode(keys), 'mx', false)
end

local function session()
  local page = table.concat(vim.fn.readfile('docs/editor.md'), '\n')
  assert(loadstring(page:match('```lua\n(.-)```')))()
  local file = vim.fn.tempname() .. ' é.yaml'
  vim.fn.writefile(vim.fn.readfile('definitions/office.yaml'), file)
  vim.cmd.edit(vim.fn.fnameescape(file))
  vim.bo.fileformat = 'dos'
  await('attach', function() return vim.bo.tagfunc ~= '' end)

  vim.fn.search('{when: stuck')
  vim.api.nvim_set_current_line('          - {description: é😀, when: stuk, to: blocked}')
  await('an error', function() return #vim.diagnostic.get(0) == 1 end)
  local found = vim.diagnostic.get(0)[1]
  assert(vim.fn.getline(found.lnum + 1):sub(found.col + 1, found.end_col) == 'stuk')

  vim.fn.search('stuk')
  local at = vim.lsp.util.make_position_params(0, vim.lsp.get_clients()[1].offset_encoding)
  local items = vim.lsp.buf_request_sync(0, 'textDocument/completion', at, 30000)[1].result
  assert(vim.iter(items):any(function(item) return item.label == 'stuck' end))
  press('cwstuck<Esc>')
  await('no error', function() return #vim.diagnostic.get(0) == 0 end)

  press('K')
  await('hover', function() return vim.b.lsp_floating_preview ~= nil end)
  local shown = vim.fn.getbufline(vim.fn.winbufnr(vim.b.lsp_floating_preview), 1)[1]
  assert(vim.startswith(shown, 'let stuck: bool'))

  press('<C-]>')
  await('definition', function() return vim.startswith(vim.fn.getline('.'), '  stuck:') end)

  vim.lsp.buf.rename('halted')
  await('rename', function() return vim.fn.search('é😀, when: halted,', 'n') > 0 end)
  vim.cmd('silent write')
  assert(vim.system({ 'statemachine', 'check', '--strict', file }):wait().code == 0)

  press('grr')
  await('references', function() return #vim.fn.getqflist() > 2 end)
  vim.cmd.cclose()
  press('gO')
  await('outline', function() return #vim.fn.getloclist(0) > 50 end)
end

vim.schedule(function()
  local passed, fault = xpcall(session, debug.traceback)
  print(passed and '' or fault)
  vim.cmd(passed and 'qall!' or 'cquit')
end)

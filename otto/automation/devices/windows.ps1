# Reads, clicks and types in a Windows app for windows.py, through UI Automation. It needs Windows PowerShell
# 5.1. windows.py puts a line before this script that sets $data to the request, as JSON in base64.
$ErrorActionPreference = 'Stop'
$ProgressPreference = 'SilentlyContinue'

# The ids of a process and of all its descendants.
function Get-Family($root) {
    $all = @(Get-CimInstance Win32_Process)
    $next = @($all | Where-Object { $_.ProcessId -eq $root })
    while ($next) {
        $next | ForEach-Object { [int]$_.ProcessId }
        # Ids are reused, so a process older than its parent is not its child.
        $next = @(foreach ($parent in $next) {
            $all | Where-Object { $_.ParentProcessId -eq $parent.ProcessId -and $_.CreationDate -gt $parent.CreationDate }
        })
    }
}

function Read-Control($element) {
    $now = $element.Current
    $box = $now.BoundingRectangle
    if ($box.IsEmpty -or $now.IsOffscreen) { return }
    $value = ''
    $pattern = $null
    if (-not $now.IsPassword -and $element.TryGetCurrentPattern([Windows.Automation.ValuePattern]::Pattern, [ref]$pattern)) {
        $value = [string]$pattern.Current.Value
    }
    $role = $now.ControlType.ProgrammaticName -replace '^ControlType\.'
    @{
        role = $role; name = [string]$now.Name; value = $value.Substring(0, [Math]::Min(500, $value.Length))
        box = @([int]$box.Left, [int]$box.Top, [int]$box.Right, [int]$box.Bottom)
        acts = $role -match 'Button|Edit|Box|Item|Hyperlink|Slider|Document'
    }
}

function Invoke-Request($request) {
    Add-Type -AssemblyName UIAutomationClient, UIAutomationTypes, WindowsBase, System.Windows.Forms
    Add-Type -Namespace Otto -Name User -MemberDefinition @'
[DllImport("user32.dll")] public static extern bool SetProcessDPIAware();
[DllImport("user32.dll")] public static extern bool SetCursorPos(int x, int y);
[DllImport("user32.dll")] public static extern bool SetForegroundWindow(IntPtr window);
[DllImport("user32.dll")] public static extern void mouse_event(uint flags, uint x, uint y, uint data, UIntPtr extra);
'@
    [void][Otto.User]::SetProcessDPIAware()
    $ui = [Windows.Automation.AutomationElement]
    $family = @(Get-Family $request.root)
    $windows = @(foreach ($id in $family) {
        $ours = [Windows.Automation.PropertyCondition]::new($ui::ProcessIdProperty, [int]$id)
        $ui::RootElement.FindAll('Children', $ours)
    })
    if ($request.do -eq 'read') {
        $elements = $windows | ForEach-Object { $_.FindAll('Subtree', [Windows.Automation.Automation]::ControlViewCondition) }
        return @{ controls = @($elements | Select-Object -First $request.most | ForEach-Object { Read-Control $_ }) }
    }
    if (-not $windows) { throw 'The app has no window.' }
    if ($family -notcontains $ui::FocusedElement.Current.ProcessId) {
        [void][Otto.User]::SetForegroundWindow([IntPtr]$windows[0].Current.NativeWindowHandle)
        Start-Sleep -Milliseconds 200
    }
    if ($request.do -eq 'click') {
        $under = $ui::FromPoint([Windows.Point]::new($request.x, $request.y))
        if ($family -notcontains $under.Current.ProcessId) { throw 'Another program covers that point.' }
        [void][Otto.User]::SetCursorPos($request.x, $request.y)
        # The left button, down and then up.
        2, 4 | ForEach-Object { [Otto.User]::mouse_event($_, 0, 0, 0, [UIntPtr]::Zero) }
    } else {
        if ($family -notcontains $ui::FocusedElement.Current.ProcessId) {
            throw 'The app is not in front, and keys would go to another.'
        }
        [Windows.Forms.SendKeys]::SendWait($request.keys)
    }
    @{}
}

try {
    $answer = Invoke-Request ([Text.Encoding]::UTF8.GetString([Convert]::FromBase64String($data)) | ConvertFrom-Json)
} catch {
    $answer = @{ error = $_.Exception.Message }
}
# Characters outside ASCII are escaped, so that the console's code page can't change them.
$json = [regex]::Replace((ConvertTo-Json $answer -Depth 5 -Compress), '[^ -~]', { '\u{0:x4}' -f [int][char]$args[0].Value })
[Console]::Out.WriteLine("otto-answer $json")
